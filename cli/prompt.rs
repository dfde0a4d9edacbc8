//! Questions for the person at the terminal. Without one, nothing is ever asked.

use std::io::{self, IsTerminal as _};

use console::Term;
use hl_engine::{Context as _, Error, Result, given_secret};

use crate::render::Console;

pub fn is_possible() -> bool {
    io::stdin().is_terminal() && io::stderr().is_terminal()
}

/// Asks whether what was just listed may be removed.
pub fn consent(console: &Console) -> Result<()> {
    if !is_possible() {
        return Err(Error::usage("nothing was removed, as there is no terminal to ask on").hint("pass --yes"));
    }
    let mut answer = String::new();
    console.ask("Go ahead? [y/N] ", || io::stdin().read_line(&mut answer)).context("cannot read the answer")?;
    let agreed = matches!(answer.trim().to_lowercase().as_str(), "y" | "yes");
    if agreed { Ok(()) } else { Err(Error::usage("nothing was removed")) }
}

/// Never an argument, which other users could see.
pub fn secret(console: &Console, name: &str) -> Result<String> {
    if is_possible() {
        return hidden(console, &format!("Value of {name}: "));
    }
    let text = io::read_to_string(io::stdin()).context("cannot read the secret from stdin")?;
    // A key of several lines needs its last line break.
    Ok(if text.trim_end().contains('\n') { text } else { text.trim_end_matches(['\r', '\n']).to_owned() })
}

pub fn passphrase(console: &Console, is_new: bool) -> Result<String> {
    if let Some(passphrase) = given_secret("passphrase")? {
        return Ok(passphrase);
    }
    if !is_possible() {
        return Err(Error::usage("a passphrase is needed, and there is no terminal to ask on")
            .hint("set HL_SECRET_PASSPHRASE, or HL_SECRET_PASSPHRASE_FILE to a file that holds it"));
    }
    let passphrase = hidden(console, "Passphrase: ")?;
    if passphrase.is_empty() {
        return Err(Error::usage("the passphrase cannot be empty"));
    }
    if is_new && hidden(console, "Once more: ")? != passphrase {
        return Err(Error::usage("the two passphrases differ"));
    }
    Ok(passphrase)
}

fn hidden(console: &Console, question: &str) -> Result<String> {
    console.ask(question, || Term::stderr().read_secure_line()).context("cannot read the answer")
}
