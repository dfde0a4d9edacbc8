//! Registers a library's declarations with Rhai.

use std::any::TypeId;
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::Arc;

use rhai::{Dynamic, Engine, FuncRegistration, Module, NativeCallContext, RhaiFunc};

use super::object::ObjectType;
use super::{Closure, Library, argument};
use crate::error::Location;
use crate::script::{from_script_error, to_script_error};
use crate::{Cx, Error, Result};

thread_local! {
    /// The task that this thread's script is inside. Rhai has no way to pass it through a closure's call.
    static CURRENT: RefCell<Option<Cx>> = const { RefCell::new(None) };
}

/// Runs script code with its host calls inside `cx`'s task.
fn enter<T>(cx: &Cx, script: impl FnOnce() -> T) -> T {
    let outer = CURRENT.replace(Some(cx.clone()));
    let result = script();
    CURRENT.set(outer);
    result
}

impl Cx {
    /// The task that this thread's script is inside, or else this one.
    pub(crate) fn current(&self) -> Self {
        CURRENT.with_borrow(Clone::clone).unwrap_or_else(|| self.clone())
    }
}

/// One call of a host function.
pub struct Call<'a> {
    pub(crate) cx: Cx,
    rhai: &'a NativeCallContext<'a>,
}

impl Call<'_> {
    pub(crate) fn location(&self) -> Option<Location> {
        self.cx.run.atlas.locate(self.rhai.call_position())
    }

    /// Calls a closure, on any thread, inside `cx`'s task.
    pub(crate) fn invoke(&self, cx: &Cx, closure: &Closure, arguments: Vec<Dynamic>) -> Result<Dynamic> {
        let result = enter(cx, || closure.0.call_raw(self.rhai, None, arguments));
        cx.run.unless_halted(result.map(Dynamic::flatten).map_err(|error| from_script_error(&cx.run, *error)))
    }
}

impl Library {
    pub(crate) fn install(self: &Arc<Self>, engine: &mut Engine, root: &Cx) {
        let mut modules: BTreeMap<Option<&str>, Module> = BTreeMap::new();
        for (index, function) in self.functions.iter().enumerate() {
            let receiver = self.objects.iter().find(|(_, object)| Some(object.name) == function.receiver);
            let first = receiver.map_or(TypeId::of::<Dynamic>(), |(id, _)| *id);
            for first in std::iter::once(first).chain(function.overrides.iter().copied()) {
                for arity in function.arities() {
                    let types = std::iter::once(first).chain(std::iter::repeat(TypeId::of::<Dynamic>()));
                    let (library, root) = (self.clone(), root.clone());
                    let native = native(move |rhai, values| library.call(index, &root, rhai, values));
                    register(modules.entry(function.module).or_default(), function.name, types.take(arity), native);
                }
            }
        }
        for (id, object) in &self.objects {
            (object.register_name)(engine);
            install_fields(modules.entry(None).or_default(), *id, object, root);
        }
        for (name, mut module) in modules {
            module.build_index();
            match name {
                Some(name) => engine.register_static_module(name, module.into()),
                None => engine.register_global_module(module.into()),
            };
        }
    }

    fn call(&self, index: usize, root: &Cx, rhai: &NativeCallContext, values: &mut [&mut Dynamic]) -> Result<Dynamic> {
        let function = &self.functions[index];
        let source = root.run.atlas.locate(rhai.call_position()).map(|here| here.source.into());
        let uncertain = root.run.plan.is_some() && !values.iter().all(|value| argument::is_known(value));
        let call = Call { cx: Cx { source, uncertain, ..root.current() }, rhai };
        call.cx.run.keep_going()?;
        let values = function.align(values.iter().map(|value| value.flatten_clone()).collect());
        let values = values.into_iter().map(Option::unwrap_or_default).collect();
        (function.body)(&call, function, values).map_err(|error| call.cx.doubt(error.at(call.location())))
    }
}

fn install_fields(module: &mut Module, id: TypeId, object: &ObjectType, root: &Cx) {
    for field in &object.fields {
        let (name, get, root) = (field.name, field.get.clone(), root.clone());
        let getter = native(move |rhai, values| {
            let unknown = || Error::unknowable(format!("`.{name}`")).at(root.run.atlas.locate(rhai.call_position()));
            get(values[0]).ok_or_else(|| root.current().doubt(unknown()))
        });
        register(module, &format!("get${name}"), [id], getter);
    }
    let (name, title) = (object.name, object.fields.first().cloned());
    let describe = native(move |_, values| {
        if let Some(error) = values[0].read_lock::<Error>() {
            return Ok(error.to_string().into());
        }
        let title =
            title.as_ref().map(|field| format!("{}: {:?}", field.name, (field.get)(values[0]).unwrap_or_default()));
        Ok(format!("{name}({})", title.unwrap_or_default()).into())
    });
    for printer in ["print", "debug", "to_string", "to_debug"] {
        register(module, printer, [id], describe.clone());
    }
}

/// Marked pure, as it changes no argument and so may be called on a constant.
pub(crate) fn native(
    body: impl Fn(&NativeCallContext, &mut [&mut Dynamic]) -> Result<Dynamic> + Send + Sync + 'static,
) -> RhaiFunc {
    let func = move |rhai: Option<NativeCallContext>, values: &mut [&mut Dynamic]| {
        let rhai = rhai.ok_or("a host function was called without its context")?;
        body(&rhai, values).map_err(to_script_error)
    };
    RhaiFunc::Method { func: Arc::new(func), has_context: true, is_pure: true, is_volatile: true }
}

pub(crate) fn register(module: &mut Module, name: &str, types: impl IntoIterator<Item = TypeId>, func: RhaiFunc) {
    FuncRegistration::new(name).set_into_module_raw(module, types.into_iter().collect::<Vec<_>>(), func);
}
