//! OpenSSH's patterns: `*`, `?`, and lists in which `!` excludes.

/// Whether one of `patterns` fits, and none that starts with `!` does.
pub fn list_covers<'a>(patterns: impl Iterator<Item = &'a str> + Clone, text: &str) -> bool {
    let is_fit = |pattern: &str| fits(pattern.as_bytes(), text.as_bytes());
    patterns.clone().any(is_fit) && !patterns.filter_map(|pattern| pattern.strip_prefix('!')).any(is_fit)
}

/// Goes back only to the last `*`, so that a pattern with many takes no longer than one with few.
fn fits(mut pattern: &[u8], mut text: &[u8]) -> bool {
    let mut last_star: Option<(&[u8], &[u8])> = None;
    loop {
        (pattern, text) = match (pattern, text, last_star) {
            ([b'*', rest @ ..], ..) => *last_star.insert((rest, text)),
            ([], [], _) => return true,
            ([wanted, rest @ ..], [found, more @ ..], _) if *wanted == b'?' || wanted == found => (rest, more),
            (_, _, Some((rest, [_, more @ ..]))) => *last_star.insert((rest, more)),
            _ => return false,
        };
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn by_definition(pattern: &[u8], text: &[u8]) -> bool {
        match (pattern, text) {
            ([b'*', rest @ ..], _) => (0..=text.len()).any(|skipped| by_definition(rest, &text[skipped..])),
            ([wanted, rest @ ..], [found, more @ ..]) => [b'?', *found].contains(wanted) && by_definition(rest, more),
            _ => pattern.is_empty() && text.is_empty(),
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn fits_as_defined(pattern in "[ab*?]{0,6}", text in "[ab]{0,6}") {
            let (pattern, text) = (pattern.as_bytes(), text.as_bytes());
            prop_assert_eq!(fits(pattern, text), by_definition(pattern, text));
        }
    }
}
