//! What `hl check` must not refuse.

use std::fs;
use std::path::Path;

use crate::support::Site;

/// Each case has a title, what it prints, and then the playbook. They are run, which shows that they are valid.
const TABLE: &str = include_str!("../fixtures/check/valid.txt");

#[test]
fn unusual_rhai_passes_the_check_and_runs() {
    let site = Site::new();
    site.write("inner.rhai", "fn one() { 1 }").write("hooks.rhai", "fn fire() { hook() }").write(
        "tools.rhai",
        r#"
        import "inner" as inner;
        export const PORT = 80;
        let two = 2;
        export two as second;
        fn one() { inner::one() }
        fn within(work) { work.call() }
        "#,
    );
    site.write("careful.j2", r#"{# {% include "a" %} #}{% include "b" ignore missing %}{{ ports | default("ok") }}"#);
    let mut wrong = Vec::new();
    for case in TABLE.split("\n\n") {
        let (head, playbook) = case.split_once('\n').unwrap();
        let ran = site.write("site.rhai", playbook).hl("run site.rhai");
        if ran.code != Some(0) || ran.stdout.lines().next() != head.split(" => ").nth(1) {
            wrong.push(format!("{head}\n{ran}"));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn every_bundled_playbook_example_and_module_passes() {
    let (site, root) = (Site::new(), Path::new(env!("CARGO_MANIFEST_DIR")).join("playbooks"));
    for folder in ["", "examples/", "lib/"] {
        let files = fs::read_dir(root.join(folder)).into_iter().flatten().map(|file| file.unwrap().file_name());
        for name in files.filter_map(|file| Some(format!("{folder}{}", file.to_str()?.strip_suffix(".rhai")?))) {
            site.hl(&format!("check {name}")).ok();
        }
    }
}
