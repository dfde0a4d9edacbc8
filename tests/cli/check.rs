use crate::support::Site;

#[test]
fn a_mistake_is_found_wherever_it_hides_and_before_anything_runs() {
    let mistake = r#"retry(#{ atempts: 2 }, || 1)"#;
    for place in ["MISTAKE;", "[].push(MISTAKE);", "step(\"s\", || MISTAKE);", "fn unused() { `${MISTAKE}` }"] {
        let (in_playbook, in_module) = (place.replace("MISTAKE", mistake), "import \"module\" as other;");
        for (playbook, module) in [(in_playbook.as_str(), ""), (in_module, in_playbook.as_str())] {
            let site = Site::with(&format!("localhost().run(\"touch touched\");\n{playbook}"));
            site.write("module.rhai", module);
            for command in ["check site.rhai", "run site.rhai"] {
                site.hl(command).code(2).says("did you mean `attempts`?");
            }
            assert!(!site.has("touched"));
        }
    }
}

#[test]
fn it_runs_nothing_and_writes_nothing() {
    let site = Site::with(r#"localhost().run("touch touched"); param("needed", (), "Needed");"#);
    let before = site.tree(".");
    site.hl("check site.rhai").ok().stdout("").stderr("ok: no mistakes found\n");
    site.hl("check site.rhai --var neded=1").code(2).says("did you mean `needed`?");
    assert_eq!(site.tree("."), before);
}

#[test]
fn what_is_not_a_playbook_is_refused() {
    let site = Site::with("let x = ;");
    site.hl("check site.rhai").code(2).says("at site.rhai:1:9");
    site.hl("run missing.rhai").code(2).says("there is no playbook `missing.rhai`");
    site.hl("run home").code(2).says("home is a folder");
    std::fs::write(site.path("site.rhai"), [0xc3, 0x28]).unwrap();
    site.hl("run site.rhai").code(2).says("not UTF-8");
}

#[test]
fn any_editors_file_is_read() {
    Site::with("\u{feff}#!/usr/bin/env hl\r\nprint(`a\r\nb`) // no line break")
        .hl("run site.rhai")
        .ok()
        .stdout("a\nb\n");
    Site::with("").hl("run site.rhai").ok();
}

#[test]
fn a_closure_cannot_take_a_function_for_the_variable_of_its_name() {
    for mistake in [
        "let port = 80; step(`s`, || print(`${port}`));",
        "for port in [80] { parallel([1], |n| step(`s`, || port.number)); }",
        "fn open(port) { step(`s`, || port + 1) }",
    ] {
        let site = Site::with(&format!("fn port() {{ 1 }}\n{mistake}"));
        site.hl("run site.rhai").code(2).says("`port` means the function of that name").says("at site.rhai:2:");
    }
    let sound = "fn port() { 1 } fn twice(n) { n * 2 } let port = port(); \
                 print(parallel([port], |port| [port + port()].map(twice)));";
    Site::with(sound).hl("run site.rhai").ok().stdout("[[4]]\n");
}

#[test]
fn files_saved_on_windows_give_the_same_result_on_the_host() {
    let files = [
        ("site.rhai", "import \"lib\" as lib;\nlocalhost().file(\"out\", #{ content: lib::text() + `é\n` });\n"),
        ("lib.rhai", "fn text() {\n    template(\"outer.j2\") + \"a\\\nb\"\n}\n"),
        ("outer.j2", "#!/bin/sh\n{% if true %}\n{% include 'inner.j2' %}\n{% endif %}\n"),
        ("inner.j2", "echo 日本\n"),
    ];
    let savers: [fn(String) -> Vec<u8>; 4] = [
        String::into_bytes,
        |text| format!("\u{feff}{text}").into_bytes(),
        |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_be_bytes).collect(),
    ];
    for save in savers {
        let site = Site::new();
        files
            .iter()
            .for_each(|(name, text)| std::fs::write(site.path(name), save(text.replace('\n', "\r\n"))).unwrap());
        site.hl("run site.rhai").ok();
        assert_eq!(site.read("out"), "#!/bin/sh\necho 日本\nabé\n");
    }
}

#[test]
fn a_template_in_utf16_without_its_mark_never_reaches_the_host() {
    let site = Site::with(r#"print(template("a.j2"));"#);
    site.write("a.j2", "h\0i\0").hl("run site.rhai").code(2).says("save it as UTF-8");
}

#[test]
fn what_only_the_run_can_know_to_be_missing_is_an_error_too() {
    for (path, reason) in [
        ("`/srv/${app.dri}`", "the map has no key `dri`"),
        (r#""/srv/" + app["dri"]"#, "the map has no key `dri`"),
        (r#"`/srv/${app.get("dri")}`"#, "`()` cannot be part of a string"),
    ] {
        let site = Site::with(&format!("let app = from_yaml(\"dir: web\");\nprint({path});"));
        site.hl("check site.rhai").ok();
        site.hl("run site.rhai").code(2).stdout("").says(reason).says("at site.rhai:2:");
    }
}
