//! Carries errors into a script, where they can be caught, and out again with their place in the playbook.

use rhai::{Dynamic, EvalAltResult, Position};

use super::syntax;
use crate::run::Run;
use crate::{Error, ErrorKind, Object};

impl Object for Error {
    const NAME: &'static str = "Error";
}

#[expect(clippy::unnecessary_box_returns, reason = "Rhai's errors are always boxed")]
pub(crate) fn to_script_error(error: Error) -> Box<EvalAltResult> {
    Box::new(match error.kind() {
        ErrorKind::Stopped | ErrorKind::Unknowable => {
            EvalAltResult::ErrorTerminated(Dynamic::from(error), Position::NONE)
        }
        _ => EvalAltResult::ErrorRuntime(Dynamic::from(error), Position::NONE),
    })
}

pub(crate) fn from_script_error(run: &Run, mut error: EvalAltResult) -> Error {
    let here = run.atlas.locate(error.take_position());
    let error = match error {
        EvalAltResult::ErrorInFunctionCall(_, _, inner, _) | EvalAltResult::ErrorInModule(_, inner, _) => {
            from_script_error(run, *inner)
        }
        EvalAltResult::ErrorRuntime(value, _) | EvalAltResult::ErrorTerminated(value, _) => {
            match value.flatten().try_cast_result::<Error>() {
                Ok(error) if error.0.trace.is_empty() => error,
                Ok(error) => return error,
                Err(value) if value.is_unit() => Error::new("the playbook gave up"),
                Err(value) => Error::new(value),
            }
        }
        EvalAltResult::ErrorFunctionNotFound(signature, _) if signature.starts_with(syntax::CLOSURE) => Error::usage(
            "the closure cannot be called here",
        )
        .hint("check how many arguments it takes; and a closure cannot outlive the module's function that made it"),
        EvalAltResult::ErrorFunctionNotFound(signature, _) => {
            let signature = signature.replace("&str | ImmutableString | String", "string").replacen(" (", "(", 1);
            Error::usage(format!("there is no function `{signature}`"))
        }
        EvalAltResult::ErrorVariableNotFound(name, _) => Error::usage(format!("there is no variable `{name}`"))
            .hint("if this is in a `fn`, it sees only its own arguments"),
        EvalAltResult::ErrorPropertyNotFound(name, _) => Error::usage(format!("the map has no key `{name}`"))
            .hint(format!("to allow for a missing key, test with `\"{name}\" in map`")),
        EvalAltResult::ErrorAssignmentToConstant(name, _)
        | EvalAltResult::ErrorNonPureMethodCallOnConstant(name, _) => {
            Error::usage(format!("`{name}` would change a constant")).hint(RETURN_A_VALUE)
        }
        EvalAltResult::ErrorStackOverflow(_) => {
            Error::usage("calls are nested too deeply").hint("look for a function that calls itself without end")
        }
        EvalAltResult::ErrorDataRace(..) => Error::usage("a closure uses the variable whose method is calling it")
            .hint("copy the variable first, and let the closure use the copy"),
        other => Error::usage(other),
    };
    error.at(here)
}

pub(super) const UNIT_AS_TEXT: &str = "`()` cannot be part of a string";
pub(crate) const RETURN_A_VALUE: &str = "a parallel branch cannot change what it captures; return a value instead";
