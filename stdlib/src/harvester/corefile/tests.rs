use proptest::prelude::*;

use super::*;

const RANCHER: Entry = Entry { host: "rancher.lan", owner: "1" };
const OTHER: Entry = Entry { host: "git.lan", owner: "2" };

fn ip(last: u8) -> IpAddr {
    [10, 0, 0, last].into()
}

/// What the `hosts` block that serves `host` says of it.
fn addresses(text: &str, host: &str) -> Vec<String> {
    let servers = parse(text).unwrap();
    let blocks: Vec<_> =
        server_for(&servers, host).unwrap().directives.iter().filter(|it| it.name() == "hosts").collect();
    assert!(blocks.len() <= 1, "{text}");
    let lines = blocks.iter().flat_map(|hosts| &hosts.block.as_ref().unwrap().directives);
    let naming = lines.filter(|line| line.arguments().iter().any(|name| name.eq_ignore_ascii_case(host)));
    let mut found: Vec<String> = naming.map(|line| line.name().to_owned()).collect();
    found.sort();
    found.dedup();
    found
}

#[test]
fn a_block_is_added_where_there_is_none() {
    assert_eq!(
        RANCHER.add(".:53 {\n  errors \n  forward   . /etc/resolv.conf\n}", ip(5)).unwrap(),
        ".:53 {\n  hosts { # added by hl\n      10.0.0.5 rancher.lan # added by hl 1 for rancher.lan\n      fallthrough\n  }\n  \
         errors \n  forward   . /etc/resolv.conf\n}"
    );
}

#[test]
fn a_stale_address_gives_way_and_its_other_names_stay() {
    assert_eq!(
        RANCHER.add(". {\n hosts {\n  10.0.0.9 nas.lan Rancher.lan.\n  ::1 rancher.lan\n }\n}\n", ip(5)).unwrap(),
        ". {\n hosts {\n     10.0.0.9 nas.lan # added by hl 1 for rancher.lan\n     \
         10.0.0.5 rancher.lan # added by hl 1 for rancher.lan\n\
         # hidden by hl 1 for rancher.lan:   10.0.0.9 nas.lan Rancher.lan.\n  ::1 rancher.lan\n }\n}\n"
    );
}

#[test]
fn the_server_that_would_answer_gets_the_entry() {
    let text = ".:53 {\n a\n}\nother.org,\nlan:53 {\n b\n}\nrancher.lan:5353 {\n c\n}\nan {\n d\n}\n";
    assert!(RANCHER.add(text, ip(5)).unwrap().contains("lan:53 {\n hosts {"));
}

#[test]
fn what_cannot_be_edited_safely_is_refused() {
    for (text, why) in [
        ("", "no server on port 53"),
        (".:53 {\n errors\n", "the `{` on line 1 is not closed"),
        (".:53 {\n}\n}", "the `}` on line 3 closes nothing"),
        (".:53 {\n log \"x\n}\n", "the quote on line 2 is not closed"),
        (".:53 { errors }", "line 1 goes on after its `{`"),
        (".:53 {\n hosts /etc/hosts\n}", "line 2 has `hosts` without a block"),
        (".:53 {\n hosts /etc/hosts example.org {\n }\n}", "line 2 limits `hosts`"),
        (".:53 {\n hosts {\n 10.0.0.9 rancher.lan }\n}", "line 3 has more than one entry"),
        (".:53 {\n import /etc/coredns/custom/*.override\n}", "line 2 imports"),
    ] {
        let refusal = RANCHER.add(text, ip(5)).unwrap_err().to_string();
        assert!(refusal.contains(why), "{refusal}");
    }
}

/// Files as RKE2's chart renders them and as people then edit them.
fn corefiles() -> impl Strategy<Value = String> {
    let plugin = prop::sample::select(vec![
        "errors ",
        "",
        "# hosts { in a comment",
        "forward   . /etc/resolv.conf # }",
        "kubernetes   cluster.local  in-addr.arpa {\n\tpods insecure\n\tfallthrough in-addr.arpa\n}",
        "template IN A x.lan {\n answer \"{{ .Name }} 60 # \\\" }\n IN A 10.0.0.1\"\n}",
    ]);
    let plugins = || prop::collection::vec(("[ \t]{0,4}", plugin.clone()), 0..4);
    let entries =
        prop::collection::vec("[ \t]{0,8}10\\.0\\.0\\.[4-6]( +(rancher|RANCHER|nas)\\.lan){1,3}( # note)?", 0..4);
    (plugins(), prop::option::of(entries), plugins(), "(\nlab.test:53 \\{\n errors\n\\})?\n?", any::<bool>()).prop_map(
        |(before, entries, after, tail, is_dos)| {
            let join = |lines: Vec<(String, &str)>| lines.iter().map(|(a, b)| format!("{a}{b}\n")).collect::<String>();
            let hosts = entries.map(|entries| format!("  hosts  {{ \n{}\n  fallthrough\n  }}\n", entries.join("\n")));
            let text = format!(".:53 {{\n{}{}{}}}{tail}", join(before), hosts.unwrap_or_default(), join(after));
            if is_dos { text.replace('\n', "\r\n") } else { text }
        },
    )
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn the_host_resolves_and_others_are_as_they_were(text in corefiles()) {
        let added = RANCHER.add(&text, ip(5)).unwrap();
        prop_assert_eq!(addresses(&added, "rancher.lan"), ["10.0.0.5"]);
        prop_assert_eq!(addresses(&added, "nas.lan"), addresses(&text, "nas.lan"));
        prop_assert_eq!(RANCHER.add(&added, ip(5)).unwrap(), added);
    }

    #[test]
    fn removal_restores_every_byte_after_any_moves(text in corefiles(), moves in prop::collection::vec(4..8u8, 1..4)) {
        let moved = moves.iter().fold(text.clone(), |text, last| RANCHER.add(&text, ip(*last)).unwrap());
        prop_assert_eq!(addresses(&moved, "rancher.lan"), [ip(moves[moves.len() - 1]).to_string()]);
        prop_assert_eq!(RANCHER.is_in(&moved), moved != text);
        prop_assert_eq!(RANCHER.remove(&moved), text);
    }

    #[test]
    fn two_stacks_leave_in_either_order(text in corefiles()) {
        let both = OTHER.add(&RANCHER.add(&text, ip(5)).unwrap(), ip(7)).unwrap();
        prop_assert_eq!(addresses(&RANCHER.remove(&both), "git.lan"), ["10.0.0.7"]);
        prop_assert_eq!(&OTHER.remove(&RANCHER.remove(&both)), &text);
        prop_assert_eq!(&RANCHER.remove(&OTHER.remove(&both)), &text);
    }

    #[test]
    fn any_text_is_refused_or_comes_back(text in "(\\.:53 \\{\n)?(hosts|10.0.0.9|rancher.lan| \\{| \\}|\n|\n| | |\"|#|é|\r){0,24}(\n\\})?") {
        if let Ok(added) = RANCHER.add(&text, ip(5)) {
            prop_assert_eq!(RANCHER.remove(&added), text);
        }
    }
}
