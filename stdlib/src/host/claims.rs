//! Notices a path that one run declares in two ways, which would undo each other on every run.

use std::collections::HashMap;
use std::sync::Mutex;

use hl_engine::{Cx, Key, locked};

use super::{Attributes, Host};

const KIND: &str = "kind";

/// What has been declared of each aspect of each path. `None` once that has been warned of.
#[derive(Default)]
struct Claims(Mutex<HashMap<Aspect, Option<String>>>);

type Aspect = (Key, String, &'static str);

/// What one declaration says of a path.
pub struct Claim(Vec<(&'static str, String)>);

impl Claim {
    /// `kind` reads like "a file".
    pub fn of(kind: &str) -> Self {
        Self(vec![(KIND, kind.to_owned())])
    }

    pub fn content(self, content: Option<&str>) -> Self {
        self.with("content", content)
    }

    pub fn attributes(self, Attributes { mode, owner, group }: &Attributes) -> Self {
        self.with("mode", *mode).with("owner", owner.as_ref()).with("group", group.as_ref())
    }

    pub fn with(mut self, aspect: &'static str, value: Option<impl ToString>) -> Self {
        self.0.extend(value.map(|value| (aspect, value.to_string())));
        self
    }

    /// Warns if it contradicts an earlier one. `path` has its links followed.
    pub fn stake(self, cx: &Cx, host: &Host, path: &str) {
        let claims = cx.shared::<Claims>();
        let mut claims = locked(&claims.0);
        for (aspect, value) in self.0 {
            let earlier = claims.entry((host.key.clone(), path.to_owned(), aspect)).or_insert(Some(value.clone()));
            if let Some(earlier) = earlier.take_if(|earlier| *earlier != value) {
                let how = match aspect {
                    KIND => format!("as {earlier} and as {value}"),
                    _ => format!("with a different {aspect}"),
                };
                cx.warn(format!(
                    "{}: {path} is declared twice, {how}, so every run changes it back and forth",
                    host.name
                ));
            }
        }
    }
}
