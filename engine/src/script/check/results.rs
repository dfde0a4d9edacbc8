//! Works out what a `fn` gives.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;

use super::Findings;
use super::calls::Site;
use super::files::File;
use super::sketch::Form;
use super::walker::Walker;

/// How far a chain of functions that call each other is followed.
const DEEPEST: usize = 16;

#[derive(Default)]
pub(super) struct Results {
    /// By the index of a file and that of a function in it.
    known: RefCell<HashMap<(usize, usize), Form>>,
    depth: Cell<usize>,
}

impl Walker<'_> {
    /// Unknown unless just one function among `files` could be meant.
    pub fn result(&self, files: &[&File], site: &Site) -> Form {
        let among = self.files.iter().enumerate().filter(|(_, file)| files.iter().any(|it| std::ptr::eq(*it, *file)));
        let all =
            among.flat_map(|(index, file)| file.functions.iter().enumerate().map(move |it| ((index, it.0), it.1)));
        let mut fitting =
            all.filter(|(_, it)| it.name == site.call.name && it.parameters.len() == site.arguments.len());
        let (Some((key, function)), None) = (fitting.next(), fitting.next()) else { return Form::Unknown };
        let Results { known, depth } = self.results;
        if known.borrow().contains_key(&key) || depth.get() == DEEPEST {
            return known.borrow().get(&key).cloned().unwrap_or_default();
        }
        // This is what a recursive call finds.
        known.borrow_mut().insert(key, Form::Unknown);
        depth.update(|depth| depth + 1);
        // Its mistakes are reported when its own file is walked.
        let mut unheeded = Findings::default();
        let form =
            Walker::new(self.run, self.files, key.0, self.survey, self.results, &mut unheeded).function(function);
        depth.update(|depth| depth - 1);
        let form = form.stored(true);
        known.borrow_mut().insert(key, form.clone());
        form
    }
}
