//! A Rhai engine with the language's traps closed.

use std::sync::Arc;

use rhai::{Dynamic, Engine, EvalAltResult, ImmutableString, NativeCallContext, OptimizationLevel};

use super::imports::Imports;
use super::{UNIT_AS_TEXT, doubts, limits, syntax, to_script_error};
use crate::event::Event;
use crate::run::{Run, locked};
use crate::{Cx, Error};

pub(super) fn build(run: &Arc<Run>) -> Engine {
    let mut engine = Engine::new();
    engine
        // Folding would hide calls from the check.
        .set_optimization_level(OptimizationLevel::None)
        // The fast ones cannot be overridden.
        .set_fast_operators(false)
        .set_fail_on_invalid_map_property(true)
        .set_module_resolver(Imports::new(run.clone()))
        .disable_symbol("eval")
        .disable_symbol("exit");

    let [printer, debugger, watcher, catcher] = [(); 4].map(|()| run.clone());
    engine.on_print(move |text| printer.emit(&Event::Print { text: printer.mask(text) }));
    engine.on_debug(move |text, _, _| debugger.emit(&Event::Note { text: debugger.mask(text) }));
    engine.on_progress(move |_| watcher.is_halted().then_some(Dynamic::UNIT));
    engine.register_fn(syntax::ON_CATCH, move || locked(&catcher.census).stumbled = true);

    let root = Cx::new(run.clone());
    refuse_unit_as_text(&mut engine, run);
    limits::guard(&mut engine, run);
    if run.plan.is_some() {
        doubts::guard(&mut engine, &root);
    }
    run.library.install(&mut engine, &root);
    engine
}

/// Rhai joins `()` into text as nothing, which turns `rm -rf /srv/${name}` into `rm -rf /srv/`.
fn refuse_unit_as_text(engine: &mut Engine, run: &Arc<Run>) {
    fn refusal(run: &Run, context: &NativeCallContext) -> Error {
        Error::usage(UNIT_AS_TEXT)
            .hint("the value is missing; give it a fallback with `value ?? \"\"`")
            .at(run.atlas.locate(context.call_position()))
    }
    type Refused = Result<(), Box<EvalAltResult>>;
    let [inside, left, right] = [(); 3].map(|()| run.clone());

    // Interpolation swallows errors, so this one has to halt the script instead.
    engine.register_fn("to_string", move |context: NativeCallContext, (): ()| {
        inside.halt(refusal(&inside, &context));
        String::new()
    });
    let after = move |context: NativeCallContext, _: ImmutableString, (): ()| -> Refused {
        Err(to_script_error(refusal(&right, &context)))
    };
    let before = move |context: NativeCallContext, (): (), _: ImmutableString| -> Refused {
        Err(to_script_error(refusal(&left, &context)))
    };
    engine.register_fn("+", after.clone()).register_fn("+=", after).register_fn("+", before);
}
