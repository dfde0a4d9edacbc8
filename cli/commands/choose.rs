//! Works out which stack is meant when `--stack` does not say.

use hl_engine::{Error, Result, StackName, StackView, Store};

use crate::arguments::Common;

/// The stack named, else the only one, else the only one that `fits`.
pub fn stack(common: &Common, store: &Store, fits: impl Fn(&StackView) -> bool) -> Result<StackName> {
    if let Some(name) = &common.stack {
        return Ok(name.clone());
    }
    let all = store.stacks()?;
    let fitting: Vec<_> = all.iter().filter(|name| store.view(name).is_ok_and(|view| fits(&view))).cloned().collect();
    only(if fitting.is_empty() { all } else { fitting })?
        .ok_or_else(|| Error::usage("there is no stack yet").hint("`hl run PLAYBOOK` makes one"))
}

pub fn only(mut candidates: Vec<StackName>) -> Result<Option<StackName>> {
    if candidates.len() > 1 {
        let names: Vec<String> = candidates.iter().map(ToString::to_string).collect();
        let error = Error::usage(format!("this could mean any of the stacks {}", names.join(", ")));
        return Err(error.hint("choose one with --stack"));
    }
    Ok(candidates.pop())
}
