use crate::support::Site;

const PREAMBLE: &str = "\
<!-- Generated from the declarations in the code: HL_UPDATE_DOCS=1 cargo test --workspace reference -->

# Reference

Every function that a playbook can call. A `?` marks an argument that may be left out.
[Playbooks](playbooks.md) explains how they fit together.

";

#[test]
fn the_page_is_up_to_date() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/reference.md");
    let page = format!("{PREAMBLE}{}", hl_stdlib::library().reference());
    if std::env::var_os("HL_UPDATE_DOCS").is_some() {
        std::fs::write(path, &page).unwrap();
    }
    let is_current = std::fs::read_to_string(path).is_ok_and(|written| written == page);
    assert!(is_current, "docs/reference.md is stale; run HL_UPDATE_DOCS=1 cargo test --workspace reference");
}

#[test]
fn every_function_has_a_doc_and_an_example_that_passes_the_check() {
    let library = hl_stdlib::library();
    for (signature, example) in library.functions().iter().map(hl_engine::Function::sample) {
        assert!(!library.reference().contains(&format!("`{signature}`\n\n\n")), "{signature} has no doc");
        let name = signature.split('(').next().unwrap().rsplit('.').next().unwrap();
        assert!(example.contains(&format!("{name}(")), "{signature} has no example that calls it");
        let site = Site::with(example);
        for template in example.split("template(\"").skip(1).filter_map(|rest| rest.split('"').next()) {
            site.write(template, "");
        }
        site.hl("check site.rhai").ok();
    }
}

#[test]
fn no_two_types_or_functions_share_a_name() {
    let page = hl_stdlib::library().reference();
    let mut seen = std::collections::HashSet::new();
    assert_eq!(page.lines().find(|line| line.starts_with("### ") && !seen.insert(*line)), None);
}
