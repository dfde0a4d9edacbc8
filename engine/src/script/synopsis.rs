//! What a playbook says of itself.

use serde::Serialize;
use serde_json::{Map, Value};

/// A playbook's description and what it takes.
#[derive(Serialize)]
pub struct Synopsis {
    /// Its opening `//!` lines.
    pub about: String,
    /// Those of its modules too, in the order of their lines.
    pub inputs: Vec<Input>,
}

/// Something that a user gives to a playbook.
#[derive(PartialEq, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Input {
    /// A call of `param`, as it is written.
    Parameter {
        /// What `--var` calls it.
        name: String,
        /// Null if it has none.
        fallback: Value,
        /// What it is for.
        help: String,
        /// Its type and limits.
        options: Map<String, Value>,
    },
    /// A call of `secret`.
    Secret {
        /// What `hl secret set` calls it.
        name: String,
        /// The environment variable that gives it.
        variable: String,
    },
}

impl Synopsis {
    pub(super) fn new(script: &str, inputs: impl Iterator<Item = Input>) -> Self {
        let mut synopsis = Self { about: Self::about(script), inputs: Vec::new() };
        for input in inputs {
            if !synopsis.inputs.contains(&input) {
                synopsis.inputs.push(input);
            }
        }
        synopsis
    }

    /// The opening `//!` lines of a playbook or module.
    pub fn about(script: &str) -> String {
        let lines = script.lines().skip_while(|line| line.starts_with("#!") || line.trim().is_empty());
        let lines = lines.map_while(|line| line.strip_prefix("//!")).map(|line| line.strip_prefix(' ').unwrap_or(line));
        lines.collect::<Vec<_>>().join("\n")
    }
}
