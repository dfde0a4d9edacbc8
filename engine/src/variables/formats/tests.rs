use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;

const NAMES: [&str; 5] = ["a.toml", "a.yaml", "a.json", ".env", "a.tfvars"];

fn parsed(name: &str, text: &str) -> Result<Value, String> {
    parse(Path::new(name), text).map(|entries| Written::Map(entries).untyped()).map_err(|error| error.to_string())
}

#[test]
fn each_format_has_its_own_ways_to_write_a_value() {
    for (name, text, expected) in [
        (".env.local", "export A = b c # d\nB=e#f\nC= # g\nD=", json!({ "A": "b c", "B": "e#f", "C": "", "D": "" })),
        ("x.env", "A='$x\\n'\nB=\"1\n\\t\\\"\\$C:\\D\"", json!({ "A": "$x\\n", "B": "1\n\t\"$C:\\D" })),
        (".env", "A=1\nB=\"$A-${A}-${NOT_SET:-2}\"\nC=5$", json!({ "A": "1", "B": "1-1-2", "C": "5$" })),
        ("a.tfvars", "a = { b = 1 // c\n \"d\": [1,\n2,] } /* e */", json!({ "a": { "b": 1, "d": [1, 2] } })),
        ("a.tfvars", "a = <<-EOT\n  b\n\n    $${c}\n  EOT\nd = null", json!({ "a": "b\n\n  ${c}\n", "d": null })),
        ("a.tfvars.json", r#"{"a": "${b}\ud83d\ude00", /* c */ }"#, json!({ "a": "${b}😀" })),
        (
            "A.TOML.txt",
            "a = 2024-01-02\nb = 0x1_0\nc.d = 1.10",
            json!({ "a": "2024-01-02", "b": 16, "c": { "d": "1.10" } }),
        ),
        ("a.yml", "---\na: &a {b: 1.10}\nc: {<<: [*a]}\n---\n", json!({ "a": { "b": "1.10" }, "c": { "b": "1.10" } })),
        ("a.yml", "a: [1.0, 1.5, 10, 1e3, no]", json!({ "a": [1.0, 1.5, 10, 1000.0, false] })),
    ] {
        assert_eq!(parsed(name, text), Ok(expected), "{text}");
    }
}

#[test]
fn a_file_of_comments_is_empty() {
    NAMES.iter().for_each(|name| assert_eq!(parsed(name, "# nothing\n"), Ok(json!({})), "{name}"));
}

#[test]
fn a_mistake_is_named_with_its_line_and_without_its_value() {
    for (name, text, cause) in [
        (".env", "A=1\nA=hidden", "line 2: `A` is given twice"),
        ("a.json", "{\"a\": 1,\n\"a\": \"hidden\"}", "line 2: `a` is given twice"),
        ("a.tfvars", "a = 1\na = \"hidden\"", "line 2: `a` is given twice"),
        ("a.toml", "a = 1\na = 'hidden'", "line 2: `a` is given twice"),
        ("a.yaml", "a: 1\na: hidden", "duplicate"),
        (".env", "\nhidden", "line 2: expected NAME=VALUE"),
        (".env", "A=\"hidden\nB=1", "line 1: the quote is never closed"),
        (".env", "A='it's hidden'", "more after the closing quote"),
        (".env", "A=pa$hidden", "set neither above nor in the environment"),
        ("a.tfvars", "a = hidden", "text goes in double quotes"),
        ("a.tfvars", "a = \"${hidden}\"", "cannot hold an expression"),
        ("a.json", r#"{"a": "C:\hidden"}"#, "backslash"),
        ("a.json", &"[".repeat(100_000), "nested more than"),
        ("a.yaml", "a: 1\nb: “hidden”", "line 2 has a typographic quote"),
        ("a.yaml", "a: ENC[AES256_GCM,data:hidden]", "encrypted with SOPS"),
        ("a.yaml", "a: !vault |\n  $ANSIBLE_VAULT;1.1;AES256", "encrypted with Ansible Vault"),
        ("a.yaml", "- hidden", "expected names with their values"),
        ("a.txt", "a = 1", "must end in"),
    ] {
        let error = parsed(name, text).unwrap_err();
        assert!(error.contains(cause) && !error.contains("hidden"), "{error}");
    }
}

fn values() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        any::<bool>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        (-999..999).prop_map(|eighths| Value::from(f64::from(eighths) / 8.0)),
        "[^$%“‘„]{0,8}|[ -#&-~\n]{0,8}".prop_map(Value::from),
    ];
    leaf.prop_recursive(3, 12, 4, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            prop::collection::btree_map("[a-z #:]{0,4}", inner, 0..4).prop_map(Value::from_iter),
        ]
    })
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn what_a_json_writer_wrote_is_read_back(value in values()) {
        let expected = json!({ "a": value });
        prop_assert_eq!(parsed("a.json", &format!("{expected:#}")), Ok(expected.clone()));
        prop_assert_eq!(parsed("a.tfvars", &format!("a = {value:#}")), Ok(expected));
    }

    #[test]
    fn a_number_keeps_its_spelling_in_every_format(number in "-?[1-9][0-9]{0,24}(\\.[0-9]{1,3}0?)?") {
        let texts = ["a = N", "a: N", "{\"a\": N}", "a=N", "a = N"].map(|text| text.replace('N', &number));
        for (name, text) in NAMES.iter().zip(texts) {
            let entries = parse(Path::new(name), &text).unwrap();
            prop_assert_eq!(entries[0].1.text(), Some(number.as_str()), "{}", name);
        }
    }

    #[test]
    fn any_text_survives_quoting_for_dotenv(text in "[ -~\n\té]{0,20}") {
        let quoted = text.replace('\\', "\\\\").replace('"', "\\\"").replace('$', "\\$");
        prop_assert_eq!(parsed(".env", &format!("A=\"{quoted}\" # c\nB=1")), Ok(json!({ "A": text, "B": "1" })));
    }

    #[test]
    fn no_text_panics(text in r#"(a ?[=:] ?)?([\[\]{}"'\\$#/*=:,&\n é-]|<<-?E\n|E|\\u|d83d|1\.|a){0,16}"#) {
        NAMES.iter().for_each(|name| drop(parsed(name, &text)));
    }
}
