//! Carries errors into a script, where they can be caught, and out again with their place in the playbook.

use rhai::{Dynamic, EvalAltResult, Position};

use crate::error::Location;
use crate::{Error, ErrorKind, Object};

impl Object for Error {
    const NAME: &'static str = "Error";
}

pub(crate) fn location(source: Option<&str>, position: Position) -> Option<Location> {
    Some(Location { source: source?.to_owned(), line: position.line()?, column: position.position().unwrap_or(1) })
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

/// `source` is the file that was running; Rhai only names it where a call crosses into another.
pub(crate) fn from_script_error(mut error: EvalAltResult, source: Option<&str>) -> Error {
    let here = location(source, error.take_position());
    match error {
        EvalAltResult::ErrorInFunctionCall(name, inner_source, inner, _) => {
            let inner_source = Some(inner_source.as_str()).filter(|it| !it.is_empty()).or(source);
            let error = from_script_error(*inner, inner_source);
            // A closure's caller adds its own place.
            if name.starts_with("anon$") { error } else { error.at(here) }
        }
        EvalAltResult::ErrorInModule(_, inner, _) => from_script_error(*inner, source).at(here),
        EvalAltResult::ErrorRuntime(value, _) | EvalAltResult::ErrorTerminated(value, _) => {
            match value.flatten().try_cast_result::<Error>() {
                Ok(error) if error.0.trace.is_empty() => error.at(here),
                Ok(error) => error,
                Err(value) if value.is_unit() => Error::new("the playbook gave up").at(here),
                Err(value) => Error::new(value).at(here),
            }
        }
        EvalAltResult::ErrorFunctionNotFound(signature, _) => {
            let signature = signature.replace("&str | ImmutableString | String", "string").replacen(" (", "(", 1);
            Error::usage(format!("there is no function `{signature}`")).at(here)
        }
        EvalAltResult::ErrorPropertyNotFound(name, _) => {
            let hint = format!("to allow for a missing key, test with `\"{name}\" in map`");
            Error::usage(format!("the map has no key `{name}`")).hint(hint).at(here)
        }
        EvalAltResult::ErrorAssignmentToConstant(name, _)
        | EvalAltResult::ErrorNonPureMethodCallOnConstant(name, _) => {
            Error::usage(format!("`{name}` would change a constant"))
                .hint("a parallel branch cannot change what it captures; return a value instead")
                .at(here)
        }
        other => Error::usage(other).at(here),
    }
}
