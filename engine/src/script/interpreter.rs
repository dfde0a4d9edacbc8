//! A Rhai engine with the language's traps closed.

use std::sync::Arc;

use rhai::{Dynamic, Engine, EvalAltResult, ImmutableString, NativeCallContext, OptimizationLevel};

use super::imports::Imports;
use super::{location, to_script_error};
use crate::event::Event;
use crate::run::Run;
use crate::{Cx, Error};

const DEEPEST_CALL: usize = 128;
const DEEPEST_EXPRESSION: usize = 256;

pub(super) fn build(run: &Arc<Run>) -> Engine {
    let mut engine = Engine::new();
    engine
        // Folding would hide calls from the check.
        .set_optimization_level(OptimizationLevel::None)
        .set_fail_on_invalid_map_property(true)
        .set_max_call_levels(DEEPEST_CALL)
        .set_max_expr_depths(DEEPEST_EXPRESSION, DEEPEST_EXPRESSION)
        .set_module_resolver(Imports::new(run.clone()))
        .disable_symbol("eval")
        .disable_symbol("exit");

    let [printer, debugger, watcher] = [(); 3].map(|()| run.clone());
    engine.on_print(move |text| printer.emit(&Event::Print { text: printer.mask(text) }));
    engine.on_debug(move |text, _, _| debugger.emit(&Event::Note { text: debugger.mask(text) }));
    engine.on_progress(move |_| watcher.is_stopped().then_some(Dynamic::UNIT));

    refuse_unit_as_text(&mut engine, run.clone());
    run.library.install(&mut engine, &Cx::new(run.clone()));
    engine
}

/// Rhai joins `()` into text as nothing, which turns `rm -rf /srv/${name}` into `rm -rf /srv/`.
fn refuse_unit_as_text(engine: &mut Engine, run: Arc<Run>) {
    fn refusal(context: &NativeCallContext) -> Error {
        Error::usage("`()` cannot be part of a string")
            .hint("the value is missing; give it a fallback with `value ?? \"\"`")
            .at(location(context.call_source(), context.call_position()))
    }
    type Refused = Result<(), Box<EvalAltResult>>;

    // Interpolation swallows errors, so this one has to stop the run instead.
    engine.register_fn("to_string", move |context: NativeCallContext, (): ()| {
        run.stop(refusal(&context));
        String::new()
    });
    let after = |context: NativeCallContext, _: &mut ImmutableString, (): ()| -> Refused {
        Err(to_script_error(refusal(&context)))
    };
    let before =
        |context: NativeCallContext, (): (), _: ImmutableString| -> Refused { Err(to_script_error(refusal(&context))) };
    engine.register_fn("+", after).register_fn("+=", after).register_fn("+", before);
}
