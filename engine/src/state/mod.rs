//! What `hl` keeps between runs: for each stack a ledger, a file of secrets, a history and a lock.

mod age;
pub(crate) mod archive;
mod concealed;
mod given;
mod history;
mod ledger;
mod lock;
mod name;
pub(crate) mod private;
mod program;
mod secrets;
mod stack;
mod store;
mod view;
mod withheld;

pub use concealed::Concealed;
pub use given::given_secret;
pub(crate) use given::{given_secrets, missing_secret};
pub(crate) use history::Journal;
pub use history::PastRun;
pub(crate) use ledger::{Entry, Origin, Owner, Phase};
pub use name::{Mark, StackName};
pub(crate) use secrets::new_password;
pub(crate) use stack::{Access, Claim, Stack};
pub use store::Store;
pub use view::{Holding, StackView};
