//! `--metrics`: a command's result as a Prometheus text file.

use std::fmt::Write as _;
use std::fs;
use std::path::Path;
use std::time::SystemTime;

use hl_engine::event::Status;
use hl_engine::{Context as _, Result, replace_file};

use crate::render::Digest;

const LAST_SUCCESS: &str = "hl_last_success_timestamp_seconds";

/// Replaces the file in one step, so that a scrape never sees half of it.
pub fn write(path: &Path, command: &str, digest: &Digest) -> Result<()> {
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs() as f64;
    let (ok, tally) = (digest.summary.status == Status::Ok, digest.summary.tally);
    let gauges = [
        ("hl_success", "Whether the last command reached its end.", Some(f64::from(u8::from(ok)))),
        ("hl_last_run_timestamp_seconds", "When it ended.", Some(now)),
        (LAST_SUCCESS, "When one last succeeded.", if ok { Some(now) } else { last_success(path) }),
        ("hl_duration_seconds", "How long it took.", Some(digest.summary.seconds)),
        ("hl_resources_changed", "Resources that it changed or, for a plan, would change.", Some(tally.changed as f64)),
        ("hl_resources_unchanged", "Resources that were right already.", Some(tally.unchanged as f64)),
        ("hl_actions", "Actions that it performed.", Some(tally.actions as f64)),
        ("hl_failures", "Failures that ended it.", Some(tally.failed as f64)),
    ];
    let stack = digest.stack.replace(['"', '\\', '\n'], "_");
    let mut text = String::new();
    for (name, help, value) in gauges {
        if let Some(value) = value {
            let _ = writeln!(text, "# HELP {name} {help}\n# TYPE {name} gauge");
            let _ = writeln!(text, "{name}{{stack=\"{stack}\",command=\"{command}\"}} {value}");
        }
    }

    // Renaming would replace a device or a link itself.
    if path.symlink_metadata().is_ok_and(|found| !found.is_file()) {
        return fs::write(path, text).context(format!("cannot write {}", path.display()));
    }
    replace_file(path, text.as_bytes(), 0o666)
}

fn last_success(path: &Path) -> Option<f64> {
    let text = path.is_file().then(|| fs::read_to_string(path))?.ok()?;
    text.lines().find(|line| line.starts_with(LAST_SUCCESS))?.rsplit(' ').next()?.parse().ok()
}
