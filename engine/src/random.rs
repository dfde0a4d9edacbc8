//! Randomness that is fit for keys and tokens.

use crate::{Error, Result};

pub(crate) fn bytes(count: usize) -> Result<Vec<u8>> {
    let mut bytes = vec![0; count];
    getrandom::fill(&mut bytes).map_err(|error| Error::new(format!("no randomness is available: {error}")))?;
    Ok(bytes)
}

/// This many random bytes, in hexadecimal.
pub fn random_hex(count: usize) -> Result<String> {
    bytes(count).map(hex::encode)
}
