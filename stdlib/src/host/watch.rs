//! What makes a service restart or a command run again.

/// Files are compared with how they were when last acted on, so a change outlasts a kill.
#[derive(Clone, Debug, Default)]
pub struct Watch {
    pub paths: Vec<String>,
    /// Something watched changed in this run, or would in this plan.
    pub changed: bool,
}

impl Watch {
    pub fn file(path: &str, changed: bool) -> Self {
        Self { paths: vec![path.to_owned()], changed }
    }

    /// Takes the stamp from the line that `hl_stamp` printed.
    pub(super) fn stamp(line: &str) -> String {
        line.split(' ').next().unwrap_or_default().to_owned()
    }
}

impl FromIterator<Watch> for Watch {
    fn from_iter<I: IntoIterator<Item = Self>>(watches: I) -> Self {
        watches.into_iter().fold(Self::default(), |mut all, one| {
            all.paths.extend(one.paths);
            all.changed |= one.changed;
            all
        })
    }
}
