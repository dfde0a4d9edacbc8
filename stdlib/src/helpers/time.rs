//! Time, as whole seconds since 1970, so that Rhai's own arithmetic works on it.

use std::path::Path;

use hl_engine::{Context as _, Cx, Error, Library, Result, Span};
use jiff::fmt::{rfc2822, strtime};
use jiff::tz::TimeZone;
use jiff::{Timestamp, civil};

use super::late::Late;

const ZONES: &str = "/usr/share/zoneinfo";
const LOCAL_ZONE: &str = "/etc/localtime";
const RFC_3339: &str = "%Y-%m-%dT%H:%M:%S%:z";

pub fn declare(library: &mut Library) {
    library
        .function("time::now()", async |_: Cx| Ok(Timestamp::now().as_second()))
        .doc("The time, in whole seconds since 1970.")
        .example(r#"let yesterday = time::now() - time::seconds("1d");"#);
    library
        .function("time::format(time, layout?, zone?)", format)
        .doc("Writes a time as `date +LAYOUT` does, or else as RFC 3339. The zone is UTC, `local` or a place's name.")
        .example(r#"let name = `backup-${time::format(time::now(), "%Y%m%d-%H%M%S")}.tar`;"#);
    library
        .function("time::parse(text, layout?)", parse)
        .doc("Reads a time in that layout, or else as RFC 3339, RFC 2822 or a date. Without an offset it is in UTC.")
        .example(r#"let days_left = (time::parse("2030-01-31") - time::now()) / 86400;"#);
    library
        .function("time::seconds(duration)", async |_: Cx, span: Span| Ok(span.0.as_secs().cast_signed()))
        .doc("A duration in whole seconds.")
        .example(r#"let week = time::seconds("7d");"#);
}

async fn format(_: Cx, time: i64, layout: Option<String>, zone: Option<String>) -> Result<String> {
    let time = Timestamp::from_second(time).map_err(|_| Error::usage(format!("{time} is not a time in seconds")))?;
    let zone = time_zone(zone.as_deref().unwrap_or("UTC"))?;
    let layout = layout.as_deref().unwrap_or(if zone == TimeZone::UTC { "%Y-%m-%dT%H:%M:%SZ" } else { RFC_3339 });
    strtime::format(layout, &time.to_zoned(zone)).map_err(|error| Error::usage(format!("wrong layout: {error}")))
}

fn time_zone(name: &str) -> Result<TimeZone> {
    let own = std::env::var("TZ").unwrap_or_default();
    let path = match (name, own.trim_start_matches(':')) {
        ("local", "") if Path::new(LOCAL_ZONE).exists() => LOCAL_ZONE.into(),
        ("UTC", _) | ("local", "" | "UTC") => return Ok(TimeZone::UTC),
        ("local", name) | (name, _) => Path::new(ZONES).join(name),
    };
    let unknown = |_| Error::usage(format!("there is no time zone at {}", path.display()));
    let rules = std::fs::read(&path).map_err(unknown).map_err(|error| error.hint("name one like \"Europe/Oslo\""))?;
    TimeZone::tzif(name, &rules).context(format!("cannot read {}", path.display()))
}

async fn parse(_: Cx, text: Late<String>, layout: Option<String>) -> Result<i64> {
    let text = text.needed()?;
    let text = text.trim();
    let in_utc = |time: civil::DateTime| TimeZone::UTC.to_timestamp(time);
    let time = match layout {
        Some(layout) => strtime::parse(layout, text)
            .and_then(|parts| parts.to_timestamp().or_else(|_| in_utc(parts.to_datetime()?))),
        None => (text.parse::<Timestamp>())
            .or_else(|_| rfc2822::DateTimeParser::new().parse_timestamp(text))
            .or_else(|_| in_utc(text.parse()?)),
    };
    time.map(Timestamp::as_second).context(format!("cannot read `{text}` as a time"))
}
