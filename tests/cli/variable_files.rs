use crate::support::Site;

const PLAYBOOK: &str = r#"print(to_json([
    param("node_count", 1, "N"), param("version", "", "V"), param("backup", false, "B"),
    param("owner", "", "O"), param("ports", [22], "P"), param("labels", #{}, "L"),
]));"#;
const EXPECTED: &str = "[3,\"1.30\",true,\"Zoë\",[80,443],{\"tier\":\"web\"}]\n";

const FILES: [(&str, &str); 5] = [
    (
        "site.toml",
        "# Ours\nnode_count = '3'\nversion = 1.30\nbackup = 'yes'\nowner = 'Zoë'\nports = [80, 443]\n[labels]\ntier = 'web'\n",
    ),
    (
        "site.yaml",
        "# Ours\nnodeCount: 3\nversion: 1.30\nbackup: True\nowner: Zoë\nports:\n  - 80\n  - '443'\nlabels:\n  tier: web\n",
    ),
    (
        "site.json",
        "// Ours\n{\"Node-Count\": 3, \"version\": 1.30, \"backup\": true, \"owner\": \"Zoë\",\n\"ports\": [80, 443], \"labels\": {\"tier\": \"web\"},}\n",
    ),
    (
        ".env",
        "# Ours\nNODE_COUNT=3\nexport VERSION=1.30\nBACKUP=yes\nHL_VAR_OWNER=\"Zoë\"\nPORTS=80,443\nLABELS=tier=web\n",
    ),
    (
        "terraform.tfvars",
        "# Ours\nnode_count = 3\nversion = 1.30\nbackup = true\nowner = \"Zoë\"\nports = [\n80,\n443,\n]\nlabels = {\ntier = \"web\"\n}\n",
    ),
];

fn utf16(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(bytes).collect()
}

#[test]
fn each_format_gives_the_same_values_however_it_is_saved() {
    let site = Site::with(PLAYBOOK);
    for (name, text) in FILES {
        let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        let saved = [utf16(&windows, u16::to_le_bytes), utf16(&windows, u16::to_be_bytes), windows.into(), text.into()];
        for content in saved.into_iter().chain([text.replace('\n', "\r").into()]) {
            std::fs::write(site.path(name), content).unwrap();
            site.hl(&format!("plan site.rhai --vars {name}")).ok().says(EXPECTED).never_says("warning");
        }
    }
}

#[test]
fn what_cannot_be_read_is_refused_with_the_cause() {
    let site = Site::with(PLAYBOOK);
    for (name, content, cause) in [
        (".env", b"OWNER=Zo\xeb".to_vec(), "it is not UTF-8"),
        (".env", utf16("OWNER=Zoe", u16::to_le_bytes), "save it as UTF-8"),
        (".env", "OWNER=“Zoë”".into(), "line 1 has a typographic quote"),
        ("a.json", "{“owner”: 1}".into(), "line 1 has a typographic quote"),
        ("a.yaml", r"{\rtf1\ansi owner: x}".into(), "it is rich text"),
        ("a.toml", "owner\u{a0}= 'x'".into(), "line 1 has a no-break"),
        ("a.yaml", "owner: a\nOWNER: b".into(), "`owner` is given twice, as `owner` and as `OWNER`"),
    ] {
        std::fs::write(site.path(name), content).unwrap();
        site.hl(&format!("run site.rhai --vars {name}")).code(2).says(cause);
    }
}

#[test]
fn a_relative_path_starts_where_it_is_written() {
    let site = Site::with(r#"print(param("ca", "ca.pem", "CA", #{ type: "path" }));"#);
    site.write("lab/a.yaml", "ca: ./own.pem");
    for (flags, path) in [
        ("", "ca.pem"),
        ("--var ca=own.pem", "[SITE]/own.pem"),
        ("--var ca=~/own.pem", "~/own.pem"),
        ("--vars lab/a.yaml", "[SITE]/lab/own.pem"),
    ] {
        site.hl(&format!("run site.rhai {flags}")).ok().stdout(&format!("{path}\n"));
    }
    site.hl("destroy site.rhai --yes --vars lab/a.yaml").ok();
}

#[test]
fn flags_take_lists_and_maps() {
    let flags = ["node-count=3", "version=1.30", "backup=True", "owner=Zoë", "ports=[80,443]", "labels={tier=\"web\"}"];
    Site::with(PLAYBOOK).hl(&format!("run site.rhai --var {}", flags.join(" --var "))).ok().stdout(EXPECTED);
}

#[test]
fn an_unknown_name_in_a_file_warns_and_a_null_gives_no_value() {
    let site = Site::with(PLAYBOOK).env("HL_VAR_OWNER", "env");
    let ran = site.write("a.yaml", "verison: 2\nowner:").hl("run site.rhai --vars a.yaml").ok().says("\"env\"");
    ran.says("a.yaml: the playbook has no parameter `verison`; did you mean `version`?");
    site.write(".env", "").hl("run site.rhai --vars .env").ok().says("warning: .env sets no variable");
}

#[test]
fn names_that_differ_only_in_spelling_stay_apart_if_both_are_declared() {
    let site = Site::with(r#"print([param("ab", 0, "A"), param("a_b", 0, "B")]);"#);
    site.hl("run site.rhai --var a_b=2").ok().stdout("[0, 2]\n");
}

#[test]
fn a_required_value_that_no_stack_remembers_is_listed_with_the_rest() {
    let site = Site::with(r#"param("a", (), "A"); print(param("b", (), "B", #{ remember: true }));"#);
    site.hl("run site.rhai").code(2).says("`a` needs a value").says("`b` needs a value");
    site.hl("run site.rhai --var a=1 --var b=2").ok();
    site.hl("run site.rhai --var a=1").ok().stdout("2\n");
}
