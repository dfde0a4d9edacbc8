//! Rhai as it comes, for a guard that stands in front of one of its functions to pass the call on to.

use std::sync::LazyLock;

use rhai::{Dynamic, Engine, EvalAltResult, NativeCallContext, Position};

pub(super) static PLAIN: LazyLock<Engine> = LazyLock::new(Engine::new);

pub(super) fn call(name: &str, values: &mut [&mut Dynamic], at: Position) -> Result<Dynamic, Box<EvalAltResult>> {
    let global = PLAIN.new_global_runtime_state();
    NativeCallContext::new_with_all_fields(&PLAIN, name, None, &global, at).call_native_fn_raw(name, true, values)
}
