//! Text files, whichever editor saved them.

use std::path::Path;

use crate::{Context as _, Error, ErrorKind, Result};

/// Reads a file that a person wrote, so that it means the same whichever editor saved it.
pub fn read_text(path: &Path) -> Result<String> {
    let cannot = format!("cannot read {}", path.display());
    let bytes = std::fs::read(path).context(&cannot).map_err(|error| error.with_kind(ErrorKind::Usage))?;
    decode_text(bytes).ok_or_else(|| Error::usage(format!("{cannot}: it is not UTF-8 text")).hint("save it as UTF-8"))
}

pub(crate) fn decode_text(bytes: Vec<u8>) -> Option<String> {
    let utf16 = |bytes: &[u8], unit: fn([u8; 2]) -> u16| {
        let (pairs, odd) = bytes.as_chunks();
        String::from_utf16(&pairs.iter().copied().map(unit).collect::<Vec<_>>()).ok().filter(|_| odd.is_empty())
    };
    let text = match bytes.as_slice() {
        [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes),
        _ => String::from_utf8(bytes).ok(),
    };
    // UTF-16 without its mark, and UTF-32, can pass for text that is full of these.
    text.filter(|text| !text.contains('\0')).map(|text| normalise(&text))
}

pub(super) fn normalise(text: &str) -> String {
    text.trim_start_matches('\u{feff}').replace(if text.contains('\n') { "\r\n" } else { "\r" }, "\n")
}
