//! Removes what a failed run created, and nothing older.

use super::Scope;
use super::sweep::sweep;
use crate::run::locked;
use crate::state::Origin;
use crate::{Cx, Result};

pub(crate) fn roll_back(cx: &Cx) -> Result<()> {
    let mut entries = cx.run.stack()?.entries();
    let scope = {
        let census = locked(&cx.run.census);
        // What it only came across may go along with something that it created, and in no other way.
        let came_across = entries.iter_mut().filter(|entry| !census.created.contains(entry.key()));
        came_across.for_each(|entry| entry.origin = Origin::Found);
        let new = entries.iter().filter(|it| census.created.contains(it.key()) || census.newcomers.contains(it.key()));
        Scope::of(new, !cx.run.settings.removals.delete_data)
    };
    let (survey, cx) = (cx.survey(entries, scope), Cx { taking_back: true, ..cx.clone() });
    let survey = cx.run.block_on(cx.step("Roll back", async |cx| sweep(cx, survey, None).await))?;
    cx.say_what_stays(survey.with_fates().filter(|(entry, _)| entry.origin == Origin::Made));
    Ok(())
}
