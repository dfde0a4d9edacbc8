//! Finds the function that a call means, in the order that Rhai does: a `fn`, a closure in a map, a native function.

use rhai::{FnCallExpr, Position};

use super::files::{Definition, File};
use super::names::Modules;
use super::natives::{self, IN_PLACE, ITEMWISE, KEYWORDS};
use super::sketch::{Form, Sketch};
use super::special::BRANCHING;
use super::walker::{Usage, Walker, in_place};
use super::{arguments, offer, suggest};
use crate::script::syntax;
use crate::{Error, Function};

/// A call, with what is known of its arguments. A method's receiver is the first.
pub(super) struct Site<'c> {
    pub call: &'c FnCallExpr,
    pub arguments: Vec<Sketch>,
    pub is_method: bool,
    pub at: Position,
}

impl Site<'_> {
    fn name(&self) -> &str {
        &self.call.name
    }

    pub fn first(&self) -> &Form {
        self.arguments.first().map_or(&Form::Unknown, |first| &first.form)
    }

    fn miscounted(&self, signatures: impl IntoIterator<Item = String>) -> Error {
        let (name, signatures) = (self.name(), Vec::from_iter(signatures).join(" or "));
        let module = if self.call.namespace.is_empty() { String::new() } else { format!("{}::", self.call.namespace) };
        Error::usage(format!("wrong number of arguments for `{module}{name}`"))
            .hint(format!("it is called as {signatures}"))
    }
}

impl<'a> Walker<'a> {
    pub fn call(&mut self, call: &FnCallExpr, receiver: Option<Sketch>, at: Position) -> Form {
        if !rhai::is_valid_identifier(&call.name) {
            return self.operator(call);
        }
        let mut site = Site { call, is_method: receiver.is_some(), arguments: Vec::from_iter(receiver), at };
        let name = call.name.as_str();
        let is_plain = call.namespace.is_empty() && !self.survey.defines(name);
        let is_branch = is_plain && BRANCHING.contains(&name);
        for argument in &call.args {
            let has_items = is_branch || (is_plain && ITEMWISE.contains(&name));
            let item = if has_items { site.first().item() } else { Form::Unknown };
            site.arguments.push(self.argument(argument, Usage { item, is_branch }));
        }
        let outcome = if call.namespace.is_empty() { self.unqualified(&site) } else { self.qualified(&site) };
        outcome.unwrap_or_else(|mistake| {
            self.report(at, mistake);
            Form::Unknown
        })
    }

    fn qualified(&mut self, site: &Site) -> Result<Form, Error> {
        let (namespace, name) = (&site.call.namespace, site.name());
        let missing = Error::usage(format!("there is no function `{namespace}::{name}`"));
        match self.modules(namespace) {
            Modules::Broken => Ok(Form::Unknown),
            Modules::Host => {
                let peers = || self.run.library.functions().iter().filter(|it| it.module == Some(namespace.root()));
                let named: Vec<&Function> = peers().filter(|function| function.name == name).collect();
                if named.is_empty() {
                    return Err(offer(missing, name, "the module has", peers().map(|function| function.name)));
                }
                self.overrides(namespace.root(), site);
                self.host_call(site, &named).ok_or_else(|| site.miscounted(named.iter().map(|it| it.signature.into())))
            }
            Modules::Files(files) => {
                let public = || functions(&files).filter(|function| !function.is_private);
                let named: Vec<&Definition> = public().filter(|function| function.name == name).collect();
                match named.as_slice() {
                    _ if named.iter().any(|it| it.parameters.len() == site.arguments.len()) => {
                        Ok(self.result(&files, site))
                    }
                    [] if functions(&files).any(|it| it.name == name) => Err(missing.hint("it is `private`")),
                    [] => Err(offer(missing, name, "the module has", public().map(|it| it.name.as_str()))),
                    _ => Err(site.miscounted(named.iter().map(|function| function.signature()))),
                }
            }
        }
    }

    fn unqualified(&mut self, site: &Site) -> Result<Form, Error> {
        let (name, first, files) = (site.name(), site.first(), self.in_reach());
        let own: Vec<&Definition> = functions(&files).filter(|function| function.name == name).collect();
        let may_be_map = site.is_method && (first.type_id().is_none() || matches!(first, Form::Map(_)));
        if KEYWORDS.contains(&name)
            || name == syntax::ON_CATCH
            || matches!(first, Form::Mistaken)
            || (may_be_map && self.survey.may_be_in_map(name))
            || self.survey.is_probed(name)
        {
            return Ok(Form::Unknown);
        }
        if own.iter().any(|function| function.parameters.len() == site.call.args.len()) {
            // A method may be for one type only, and leave the others to a native function.
            return Ok(if site.is_method { Form::Unknown } else { self.result(&Vec::from_iter(self.files), site) });
        }
        let hosts: Vec<&Function> = self.host_functions(first).filter(|function| function.name == name).collect();
        let arities = natives::arities(name, first.type_id());
        if arities.contains(&site.arguments.len()) {
            return Ok(if hosts.is_empty() { native_result(site) } else { Form::Unknown });
        }
        if let Some(result) = self.host_call(site, &hosts) {
            return Ok(result);
        }
        if site.is_method && own.iter().any(|function| function.parameters.len() == site.arguments.len()) {
            return Err(Error::usage(format!("`{name}` is a function, not a method"))
                .hint("pass the value as its first argument; as a method it would get it as `this`"));
        }
        let mut signatures: Vec<String> = own.iter().map(|function| function.signature()).collect();
        signatures.extend(hosts.iter().map(|function| function.signature.to_owned()));
        if signatures.is_empty() {
            let written = arities.iter().filter_map(|arity| arity.checked_sub(site.is_method.into()));
            signatures.extend(written.map(|count| format!("{name}({})", vec!["_"; count].join(", "))));
        }
        Err(if signatures.is_empty() { self.unknown_function(site) } else { site.miscounted(signatures) })
    }

    /// The host functions outside any module that can take such a first argument.
    fn host_functions(&self, first: &Form) -> impl Iterator<Item = &'a Function> + use<'a> {
        let library = &self.run.library;
        let is_known = first.describe(library).is_some();
        let object = first.type_id().and_then(|id| library.object_type(id)).map(|object| object.name);
        let fits = move |function: &Function| function.receiver.is_none() || !is_known || function.receiver == object;
        library.functions().iter().filter(move |function| function.module.is_none() && fits(function))
    }

    pub fn has_method(&self, owner: &Form, name: &str) -> bool {
        owner.type_id().is_some()
            && (self.host_functions(owner).any(|function| function.receiver.is_some() && function.name == name)
                || !natives::arities(name, owner.type_id()).is_empty())
    }

    /// `None` if no candidate takes that many arguments. Of those that do, the one that fits best is taken as meant.
    fn host_call(&mut self, site: &Site, candidates: &[&Function]) -> Option<Form> {
        let candidates: Vec<_> = candidates.iter().filter(|it| it.arities().contains(&site.arguments.len())).collect();
        let trials = candidates.iter().map(|it| (**it, arguments::mistakes(&self.run.library, it, &site.arguments)));
        let (function, mistakes) = trials.min_by_key(|(_, mistakes)| mistakes.len())?;
        let is_sound = mistakes.is_empty();
        mistakes.into_iter().for_each(|(at, mistake)| self.report(at, mistake));
        let special = if is_sound && function.module.is_none() { self.special(function, site) } else { None };
        Some(match candidates.len() {
            1 => special.unwrap_or_else(|| Form::of(&self.run.library, &function.gives)),
            _ => Form::Unknown,
        })
    }

    fn unknown_function(&self, site: &Site) -> Error {
        let (name, library) = (site.name(), &self.run.library);
        let first = if site.is_method { site.first() } else { &Form::Unknown };
        let exists = self.host_functions(&Form::Unknown).any(|function| function.name == name)
            || !natives::arities(name, None).is_empty();
        let advice = self.misplaced(site);
        let error = Error::usage(match site.first().describe(library) {
            Some(owner) if site.is_method => format!("{owner} has no method `{name}`"),
            Some(given) if exists && advice.is_none() => format!("`{name}` cannot take {given} as its first argument"),
            _ => format!("there is no {} `{name}`", if site.is_method { "method" } else { "function" }),
        });
        if let Some(advice) = advice {
            return error.hint(advice);
        }
        // The playbook's own names and hl's come before Rhai's, which are many.
        let files = self.in_reach();
        let hosts = || self.host_functions(first).filter(|function| function.receiver.is_some() == site.is_method);
        let near = functions(&files).map(|function| function.name.as_str()).chain(hosts().map(|it| it.name));
        let error = suggest(error, name, near).suggest(name, natives::names(first.type_id()));
        let error = suggest(error, name, natives::names(first.type_id()).filter(|_| site.is_method));
        match first.type_id().and_then(|id| library.object_type(id)) {
            Some(object) => error.hint(format!("`hl doc {}` lists what it has", object.name)),
            None => error.hint("`hl doc` lists hl's own"),
        }
    }

    /// Advice for a name that exists, but is not called in this way.
    fn misplaced(&self, site: &Site) -> Option<String> {
        let (name, first, library) = (site.name(), site.first(), &self.run.library);
        if let Form::Nothing(function) = first {
            return Some(in_place(function));
        }
        if !site.is_method {
            if self.scope.iter().any(|(variable, _)| variable == name) {
                return Some(format!("a closure in a variable is called as `{name}.call(...)`"));
            }
            let has = |index: usize| self.files[index].functions.iter().any(|it| it.name == name && !it.is_private);
            let imported = self.file().imports.iter().find(|(_, index)| index.is_some_and(has));
            let hosts = library.functions().iter().filter(|it| it.name == name).filter_map(|it| it.module);
            let module = imported.map(|(alias, _)| alias.as_str()).into_iter().chain(hosts).next();
            return module.map(|module| format!("did you mean `{module}::{name}`?"));
        }
        if self.has_field(first, name) {
            return Some("it is a field, so leave out the `()`".to_owned());
        }
        if self.has_method(&first.item(), name) {
            return Some("its items have; go through them with `for` or `parallel`".to_owned());
        }
        let fields = &library.object_type(first.type_id()?)?.fields;
        let field = fields.iter().rev().find(|field| self.has_method(&Form::of(library, &field.gives), name))?;
        matches!(Form::of(library, &field.gives), Form::Object(_))
            .then(|| format!("did you mean `.{}.{name}`?", field.name))
    }
}

fn functions<'f>(files: &[&'f File]) -> impl Iterator<Item = &'f Definition> {
    files.iter().flat_map(|file| &file.functions)
}

fn native_result(site: &Site) -> Form {
    let (name, first) = (site.name(), site.first());
    match (name, site.arguments.get(1).map(|second| &second.form)) {
        ("map", Some(Form::Closure { gives, .. })) if first.is_array() => Form::Array(gives.clone()),
        ("filter" | "extract", _) if first.is_array() => Form::Array(Box::new(first.item())),
        _ => IN_PLACE.into_iter().find(|it| *it == name).map(Form::Nothing).unwrap_or_default(),
    }
}
