//! Keeps a plan from deciding anything by looking into a value that it does not know.

use std::any::TypeId;

use rhai::{Dynamic, Engine, ImmutableString, Module};

use super::from_script_error;
use super::plain::{self, PLAIN};
use crate::library::{native, register};
use crate::{Cx, Error, known};

const COMPARISONS: [&str; 7] = ["==", "!=", "<", "<=", ">", ">=", "contains"];
/// Rhai's functions whose answer depends on what is in a string.
const INSPECTIONS: [&str; 19] = [
    "bytes",
    "chars",
    "contains",
    "crop",
    "ends_with",
    "get",
    "get$is_empty",
    "get$len",
    "index_of",
    "is_empty",
    "len",
    "parse_float",
    "parse_int",
    "parse_json",
    "split",
    "split_rev",
    "starts_with",
    "sub_string",
    "truncate",
];

/// Puts a guard in front of each, which passes known text on to an engine that has no guards.
pub(super) fn guard(engine: &mut Engine, root: &Cx) {
    let text = TypeId::of::<ImmutableString>();
    let inspection = |function: rhai::FuncInfo| {
        let name = INSPECTIONS.into_iter().find(|name| *name == function.metadata.name)?;
        let types = function.metadata.param_types.to_vec();
        (types.first() == Some(&text)).then_some((name, types))
    };
    let comparisons = COMPARISONS.map(|name| (name, vec![text, text]));

    let mut module = Module::new();
    for (name, types) in PLAIN.collect_fn_metadata(None, inspection, true).into_iter().chain(comparisons) {
        let root = root.clone();
        let guarded = native(move |rhai, values| {
            let position = rhai.call_position();
            if !values.iter().all(|value| is_known(value)) && !compares_with_itself(name, values) {
                let error = Error::unknowable("this text").at(root.run.atlas.locate(position));
                return Err(root.current().doubt(error));
            }
            plain::call(name, values, position).map_err(|error| from_script_error(&root.run, *error))
        });
        register(&mut module, name, types, guarded);
    }
    engine.register_global_module(module.into());
}

fn is_known(value: &Dynamic) -> bool {
    value.as_immutable_string_ref().ok().is_none_or(|text| known(&text))
}

fn compares_with_itself(name: &str, values: &[&mut Dynamic]) -> bool {
    COMPARISONS.contains(&name) && matches!(values, [left, right] if left.to_string() == right.to_string())
}
