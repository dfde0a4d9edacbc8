//! A file as lines, edited so that all other bytes stay as they are.

use std::borrow::Cow;

pub struct Lines<'a>(Vec<&'a [u8]>);

impl<'a> Lines<'a> {
    pub fn of(content: &'a [u8]) -> Self {
        Self(content.split_inclusive(|byte| *byte == b'\n').collect())
    }

    pub fn end(&self) -> usize {
        self.0.len()
    }

    /// Without their endings.
    pub fn texts(&self) -> impl Iterator<Item = Cow<'a, str>> {
        self.0.iter().map(|&line| {
            let line = line.strip_suffix(b"\n").unwrap_or(line);
            String::from_utf8_lossy(line.strip_suffix(b"\r").unwrap_or(line))
        })
    }

    /// Where the lines are that pass `test`.
    pub fn find(&self, test: impl Fn(&str) -> bool) -> Vec<usize> {
        self.texts().enumerate().filter(|(_, text)| test(text)).map(|(at, _)| at).collect()
    }

    /// With `line` in place of the first of `replaced` and without the others, or else with it before line `at`.
    pub fn with(&self, line: &str, replaced: &[usize], at: usize) -> Vec<u8> {
        let at = replaced.first().copied().unwrap_or(at);
        let ending: &[u8] = if self.0.first().is_some_and(|first| first.ends_with(b"\r\n")) { b"\r\n" } else { b"\n" };
        let mut content = self.kept(0..at, replaced);
        if !content.is_empty() && !content.ends_with(b"\n") {
            content.extend(ending);
        }
        [&content, line.as_bytes(), ending, &self.kept(at..self.end(), replaced)].concat()
    }

    pub fn without(&self, test: impl Fn(&str) -> bool) -> Vec<u8> {
        self.kept(0..self.end(), &self.find(test))
    }

    /// `dropped` is in order.
    fn kept(&self, range: std::ops::Range<usize>, dropped: &[usize]) -> Vec<u8> {
        range.filter(|at| dropped.binary_search(at).is_err()).flat_map(|at| self.0[at]).copied().collect()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_new_line_ends_as_the_others_do() {
        assert_eq!(Lines::of(b"a\r\nb").with("c", &[], 2), b"a\r\nb\r\nc\r\n");
        assert_eq!(Lines::of(b"").with("c", &[], 0), b"c\n");
        assert_eq!(Lines::of(b"x\na\nx\nb").with("c", &[0, 2], 4), b"c\na\nb");
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn taking_a_line_out_again_restores_every_byte(mut file in any::<Vec<u8>>(), at in any::<prop::sample::Index>()) {
            file.push(b'\n');
            let lines = Lines::of(&file);
            let edited = lines.with("a line of ours", &[], at.index(lines.end() + 1));
            prop_assert_eq!(&Lines::of(&edited).without(|line| line == "a line of ours"), &file);
        }
    }
}
