//! Removes all that a stack made, and then the stack.

use super::sweep::sweep;
use super::{Fate, Scope};
use crate::state::Origin;
use crate::{Cx, Result};

pub(crate) fn destroy(cx: &Cx) -> Result<()> {
    let stack = cx.run.stack()?;
    let entries = stack.entries();
    let scope = Scope::of(&entries, false);
    let survey = cx.survey(entries, scope);
    let things = cx.things(survey.doomed());
    if !things.is_empty() || stack.has_secrets() {
        cx.ask(things)?;
    }
    let survey = cx.run.block_on(sweep(cx, survey, None))?;
    cx.say_what_stays(survey.with_fates());

    let name = stack.name();
    if survey
        .with_fates()
        .any(|(entry, fate)| matches!(fate, Fate::Held(_)) && survey.scope.refused.contains_key(entry.key()))
    {
        stack.clear_outputs()?;
        cx.note(format!("the stack `{name}` stays too, until another destroy or `hl state forget` clears the rest"));
        return Ok(());
    }
    // What was kept still carries the stack's mark, and what was changed may still want its key or a password.
    let keep_secrets = survey.with_fates().any(|(entry, fate)| {
        !fate.goes() && (stack.has_secrets() || (entry.origin == Origin::Made && entry.identity.is_kept()))
    });
    if keep_secrets && stack.has_secrets() {
        cx.note(format!("the stack's key and passwords stay too, until `hl destroy --stack {name}`"));
    }
    stack.delete(keep_secrets)
}
