//! The functions that every playbook has, whatever systems it talks to.

mod data;
mod ensure;
mod flow;
mod parallel;
mod stack;

use crate::Library;

pub(crate) fn declare(library: &mut Library) {
    stack::declare(library);
    flow::declare(library);
    ensure::declare(library);
    parallel::declare(library);
    data::declare(library);
}
