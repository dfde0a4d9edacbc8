//! Turns a change into what may be shown of it.

use std::time::Duration;

use similar::{ChangeTag, TextDiff};

use crate::event::Difference;
use crate::mask::MASK;
use crate::{Change, Masked};

const CONTEXT_LINES: usize = 2;
const MOST_LINES: usize = 200;
/// After this the diff is still right, but no longer the shortest.
const PATIENCE: Duration = Duration::from_millis(500);

impl Change {
    /// What a secret replaces is hidden too: it is likely the old secret, which the masker has never seen.
    pub(crate) fn shown(&self, mask: impl Fn(&str) -> Masked) -> Difference {
        let mut shown = Difference { field: mask(&self.field), from: None, to: None, diff: None };
        match self.values.as_ref().map(|(from, to)| (mask(from), mask(to))) {
            // Masked first, as a diff would cut a secret of several lines apart.
            Some((from, to)) if self.is_text => shown.diff = Some(mask(&unified(&from, &to))),
            Some((from, to)) => {
                (shown.from, shown.to) = (Some(if to.contains(MASK) { mask(MASK) } else { from }), Some(to))
            }
            None => {}
        }
        shown
    }
}

fn unified(from: &str, to: &str) -> String {
    if from == to {
        return "(only a secret differs)".to_owned();
    }
    let diff = TextDiff::configure().timeout(PATIENCE).diff_lines(from, to);
    let adds_secret =
        diff.iter_all_changes().any(|line| line.tag() == ChangeTag::Insert && line.value().contains(MASK));
    let mut lines = Vec::new();
    for hunk in diff.unified_diff().context_radius(CONTEXT_LINES).iter_hunks() {
        lines.push(hunk.header().to_string());
        for line in hunk.iter_changes() {
            let text = if adds_secret && line.tag() == ChangeTag::Delete { MASK } else { line.value() };
            lines.push(format!("{}{}", line.tag(), text.strip_suffix('\n').unwrap_or(text)));
            if line.missing_newline() && line.tag() != ChangeTag::Equal && from.ends_with('\n') != to.ends_with('\n') {
                lines.push("\\ no line break at the end".to_owned());
            }
        }
    }
    if lines.len() > MOST_LINES {
        let left_out = lines.split_off(MOST_LINES).len();
        lines.push(format!("({left_out} more lines not shown)"));
    }
    lines.join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::mask::Masker;

    fn shown(change: &Change) -> Difference {
        let mut masker = Masker::default();
        ["new-secret", "k1\nk2"].into_iter().for_each(|secret| masker.add(secret));
        change.shown(|text| masker.mask(text))
    }

    #[test]
    fn a_text_is_shown_as_a_diff_without_its_secrets() {
        for (from, to, expected) in [
            ("a\nnew-secret\n", "b\nnew-secret\n", "@@ -1,2 +1,2 @@\n-a\n+b\n ********"),
            ("key=old-secret\n", "key=new-secret\n", "@@ -1 +1 @@\n-********\n+key=********"),
            ("k1\nk2\n", "k1\n", "@@ -1 +1 @@\n-********\n+k1"),
            ("k1\nk2", "new-secret", "(only a secret differs)"),
            ("a", "a\n", "@@ -1 +1 @@\n-a\n\\ no line break at the end\n+a"),
        ] {
            assert_eq!(shown(&Change::text("content", from, to)).diff.as_deref(), Some(expected));
        }
    }

    #[test]
    fn the_value_that_a_secret_replaces_is_hidden() {
        assert_eq!(shown(&Change::new("password", "old-secret", "new-secret")).from.as_deref(), Some(MASK));
    }
}
