//! What `hl` keeps between runs: for each stack a ledger, a file of secrets, a history and a lock.

pub(crate) mod archive;
mod concealed;
mod history;
mod ledger;
mod lock;
mod name;
pub(crate) mod private;
mod secrets;
mod stack;
mod store;
mod view;

pub use concealed::Concealed;
pub(crate) use history::Journal;
pub use history::PastRun;
pub(crate) use ledger::{Entry, Origin, Owner, Phase};
pub use name::{Mark, StackName};
pub use secrets::given_secret;
pub(crate) use secrets::{given_secrets, missing_secret, new_password};
pub(crate) use stack::{Access, Claim, Stack};
pub use store::Store;
pub use view::{Holding, StackView};
