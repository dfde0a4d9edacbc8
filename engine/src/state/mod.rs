//! What `hl` keeps between runs: for each stack a ledger, a file of secrets and a lock.

mod concealed;
mod ledger;
mod name;
pub(crate) mod private;
mod secrets;
mod stack;
mod store;

pub use concealed::Concealed;
pub(crate) use ledger::{Entry, Origin, Owner, Phase};
pub use name::{Mark, StackName};
pub(crate) use secrets::{given_secret, missing_secret};
pub(crate) use stack::{Claim, Stack};
pub use store::{StackView, Store};
