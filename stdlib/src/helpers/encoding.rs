//! Base64, percent-encoding and hashes.

use base64::Engine as _;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD};
use hl_engine::{Bytes, Cx, Error, Library, Result};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use sha1::Sha1;
use sha2::{Digest, Sha256, Sha512};

use super::late::Late;

pub fn declare(library: &mut Library) {
    library
        .function("to_base64(data)", async |cx: Cx, data: Late<Bytes>| data.text(&cx, |it| Ok(STANDARD.encode(it.0))))
        .doc("Writes text or a blob in Base64, on one line.")
        .example(r#"let login = to_base64("admin:" + password("admin"));"#);
    library
        .function("from_base64(text)", from_base64)
        .doc("Reads text from Base64, also if that is URL-safe, unpadded or on several lines. A secret stays one.")
        .example(r#"let greeting = from_base64("aGVsbG8=");"#);
    library
        .function("url_encode(text)", async |cx: Cx, text: Late<String>| text.text(&cx, |it| Ok(url_encode(&it))))
        .doc("Percent-encodes all but letters, digits and `-._~`, for use in any part of a URL.")
        .example(r#"let url = `postgres://app:${url_encode(password("db"))}@db/app`;"#);
    library
        .function("sha256(data)", hash::<Sha256>)
        .doc("The SHA-256 of text or a blob, in hexadecimal.")
        .example(r#"let checksum = sha256("hello");"#);
    library
        .function("sha512(data)", hash::<Sha512>)
        .doc("The SHA-512 of text or a blob, in hexadecimal.")
        .example(r#"let checksum = sha512("hello");"#);
    library
        .function("sha1(data)", hash::<Sha1>)
        .doc("The SHA-1 of text or a blob, in hexadecimal, for systems that know no better.")
        .example(r#"let checksum = sha1("hello");"#);
}

pub fn url_encode(text: &str) -> String {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
    utf8_percent_encode(text, RESERVED).to_string()
}

async fn from_base64(cx: Cx, text: Late<String>) -> Result<String> {
    text.text(&cx, |text| {
        let standard = text.replace(char::is_whitespace, "").replace('-', "+").replace('_', "/");
        let bytes = STANDARD_NO_PAD.decode(standard.trim_end_matches('='));
        let decoded = String::from_utf8(bytes.map_err(|_| Error::new("the text is not Base64"))?)
            .map_err(|_| Error::new("the Base64 holds bytes that are not UTF-8 text"))?;
        if cx.holds_secret(&text) && !cx.holds_secret(&decoded) {
            cx.mask(&decoded);
        }
        Ok(decoded)
    })
}

async fn hash<D: Digest>(cx: Cx, data: Late<Bytes>) -> Result<String> {
    data.text(&cx, |data| Ok(hex::encode(D::digest(data.0))))
}
