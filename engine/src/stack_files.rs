//! Small files that a system keeps with a stack, such as what it has learned to trust.

use crate::state::private;
use crate::{Cx, Result};

impl Cx {
    /// The text of the stack's file of this name, which is empty if there is none.
    pub fn read_stack_file(&self, name: &str) -> Result<String> {
        let content = private::read_if_present(&self.stack_dir()?.join(name))?;
        Ok(String::from_utf8_lossy(&content.unwrap_or_default()).into_owned())
    }

    /// Replaces the stack's file of this name. A plan writes nothing.
    pub fn write_stack_file(&self, name: &str, text: &str) -> Result<()> {
        if self.run.plan.is_some() { Ok(()) } else { private::replace(&self.stack_dir()?.join(name), text.as_bytes()) }
    }
}
