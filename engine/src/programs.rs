//! Finds other people's programs on this machine.

use std::path::PathBuf;

/// Where installers put programs that cron's short `PATH` leaves out.
const USUAL_PLACES: [&str; 5] =
    ["/usr/local/bin", "/usr/bin", "/snap/bin", "/opt/homebrew/bin", "/home/linuxbrew/.linuxbrew/bin"];

/// Looks on `PATH`, then in the usual places.
pub fn find_program(name: &str) -> Option<PathBuf> {
    let file = format!("{name}{}", std::env::consts::EXE_SUFFIX);
    let path = std::env::var_os("PATH").unwrap_or_default();
    let dirs = std::env::split_paths(&path).chain(USUAL_PLACES.map(PathBuf::from));
    dirs.map(|dir| dir.join(&file)).find(|candidate| candidate.is_file())
}
