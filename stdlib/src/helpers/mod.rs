//! Functions that only compute: addresses, encodings, hashes, regular expressions and time.

mod encoding;
mod late;
mod net;
pub mod regex;
mod time;

pub use encoding::url_encode;
use hl_engine::Library;

pub fn declare(library: &mut Library) {
    net::declare(library);
    encoding::declare(library);
    regex::declare(library);
    time::declare(library);
}
