//! What is known of Rhai's own functions.

use std::any::TypeId;
use std::collections::BTreeMap;
use std::sync::LazyLock;

use rhai::Dynamic;

use crate::script::plain::PLAIN;

/// Those that the interpreter handles itself.
pub(super) const KEYWORDS: [&str; 7] = ["Fn", "call", "curry", "is_def_fn", "is_def_var", "is_shared", "type_of"];

/// Those that call the closure in their second argument with each item of the array in their first.
pub(super) const ITEMWISE: [&str; 6] = ["all", "filter", "find", "find_map", "map", "some"];

/// The others that call it and do not keep it.
pub(super) const CALLERS: [&str; 8] =
    ["dedup", "drain", "for_each", "index_of", "reduce", "reduce_rev", "retain", "sort"];

/// Some that leave their first argument as it is, apart from the [`ITEMWISE`].
pub(super) const READERS: [&str; 10] =
    ["contains", "extract", "get", "index_of", "is_empty", "keys", "len", "print", "reduce", "values"];

/// Some that change their first argument and give `()`, where other languages give the result.
pub(super) const IN_PLACE: [&str; 8] =
    ["dedup", "make_lower", "make_upper", "push", "replace", "reverse", "sort", "trim"];

struct Overload {
    arity: usize,
    /// The type of the first argument, unless any will do.
    first: Option<TypeId>,
}

static ALL: LazyLock<BTreeMap<String, Vec<Overload>>> = LazyLock::new(|| {
    let describe = |function: rhai::FuncInfo| {
        let first = function.metadata.param_types.first().copied().filter(|id| *id != TypeId::of::<Dynamic>());
        Some((function.metadata.name.to_string(), Overload { arity: function.metadata.num_params, first }))
    };
    let mut all: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (name, overload) in PLAIN.collect_fn_metadata(None, describe, true) {
        all.entry(name).or_default().push(overload);
    }
    all
});

/// How many arguments `name` can take, where the first has this type or an unknown one.
pub(super) fn arities(name: &str, first: Option<TypeId>) -> Vec<usize> {
    let fits = |overload: &&Overload| overload.first.zip(first).is_none_or(|(wanted, given)| wanted == given);
    let mut arities: Vec<usize> = ALL.get(name).into_iter().flatten().filter(fits).map(|it| it.arity).collect();
    arities.sort_unstable();
    arities.dedup();
    arities
}

/// The functions that can take such a first argument.
pub(super) fn names(first: Option<TypeId>) -> impl Iterator<Item = &'static str> {
    let is_callable = move |name: &&str| rhai::is_valid_identifier(name) && !arities(name, first).is_empty();
    ALL.keys().map(String::as_str).filter(is_callable)
}

/// The properties of a type, such as `len`.
pub(super) fn properties(of: TypeId) -> impl Iterator<Item = &'static str> {
    ALL.keys().filter_map(move |name| name.strip_prefix("get$").filter(|_| !arities(name, Some(of)).is_empty()))
}
