//! Connections and their sessions.

use crate::support::Site;
use crate::support::sshd::Sshd;

#[test]
fn a_host_has_one_connection() {
    let Some(sshd) = Sshd::start() else { return };
    let site = Site::with(&format!(r#"parallel(0..4, |i| {}.file(`f${{i}}`));"#, sshd.host()));
    site.hl("run site.rhai --json").changed(4);
    assert!(sshd.home().join("f3").exists());
    assert_eq!(sshd.connections(), 1);
}
