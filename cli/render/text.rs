//! Makes text fit to show.

use serde_json::Value;

/// A string without quotes, and anything else as JSON.
pub fn bare(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// Spells out the characters with which text from a host could move the cursor or reorder a line.
pub fn harmless(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for c in text.replace("\r\n", "\n").chars() {
        let reorders = matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if (c.is_control() && !matches!(c, '\n' | '\t')) || reorders {
            safe.extend(c.escape_default());
        } else {
            safe.push(c);
        }
    }
    safe
}

/// The first line of a text, with a sign if there is more.
pub fn one_line(text: &str) -> String {
    let text = harmless(text.trim()).replace('\t', " ");
    text.split_once('\n').map_or_else(|| text.clone(), |(first, _)| format!("{} ...", first.trim_end()))
}

/// A length of time, as exactly as a person cares to know it.
pub fn elapsed(seconds: f64) -> String {
    match seconds as u64 {
        0..10 => format!("{seconds:.1}s"),
        whole @ 10..60 => format!("{whole}s"),
        whole @ 60..3600 => format!("{}m {:02}s", whole / 60, whole % 60),
        whole => format!("{}h {:02}m", whole / 3600, whole / 60 % 60),
    }
}
