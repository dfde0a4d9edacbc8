//! Links, and paths that must not exist.

use std::fs;

use crate::bench::Bench;

everywhere!(
    a_link_is_made_turned_and_removed,
    a_link_replaces_nothing_and_is_removed_only_while_it_is_ours,
    absent_removes_the_name_and_never_what_a_link_leads_to,
    absent_empties_a_directory_only_when_told_to,
);

fn target(bench: &Bench, name: &str) -> String {
    fs::read_link(bench.path(name)).unwrap().to_str().unwrap().to_owned()
}

fn a_link_is_made_turned_and_removed(bench: &Bench) {
    bench.write("one/f", "");
    bench.play(r#"host.link("a b/current", "../one");"#).converges(1);
    assert!(bench.has("a b/current/f"));
    bench.play(r#"host.link("a b/current", "-nowhere");"#).converges(1);
    assert_eq!(target(bench, "a b/current"), "-nowhere");
    bench.destroy();
    assert_eq!(bench.names(), ["one"]);
    assert_eq!(fs::read_dir(bench.path("one")).unwrap().count(), 1);
}

fn a_link_replaces_nothing_and_is_removed_only_while_it_is_ours(bench: &Bench) {
    bench.write("file", "theirs");
    bench.link("found", "old");
    bench.play(r#"host.link("file", "x");"#).run().code(1).says("file is a file");
    bench.play(r#"host.link("found", "new"); host.link("turned", "ours");"#).converges(2);
    bench.remove("turned");
    bench.link("turned", "theirs");
    bench.destroy().says("something else has taken its place");
    assert_eq!([target(bench, "found"), target(bench, "turned"), bench.read("file")], ["new", "theirs", "theirs"]);
}

fn absent_removes_the_name_and_never_what_a_link_leads_to(bench: &Bench) {
    bench.write("data/f", "precious");
    bench.write("tree/deep/f", "");
    bench.write("file", "");
    bench.link("link", "data");
    bench.link("dangling", "nowhere");
    bench.link("tree/link", "../data");
    let names = r#"["file", "link", "dangling", "tree", "never/was", "data/f/below"]"#;
    bench.play(&format!("for name in {names} {{ host.absent(name, #{{ recursive: true }}); }}")).converges(4);
    bench.write("file", "");
    bench.converges(1);
    bench.destroy();
    assert_eq!(bench.names(), ["data"]);
    assert_eq!(bench.read("data/f"), "precious");
}

fn absent_empties_a_directory_only_when_told_to(bench: &Bench) {
    bench.write("d/f", "");
    bench.play(r#"host.absent("d");"#).run().code(1).says("not empty");
    bench.play(r#"let old = ""; host.absent(`d/${old}`, #{ recursive: true });"#).run().code(2).says("is a variable");
    let own_folder = bench.path("").canonicalize().unwrap();
    bench.play(&format!("host.absent({own_folder:?}, #{{ recursive: true }});")).run().code(1).says("hl works from");
    assert!(bench.has("d/f"));
    bench.remove("d/f");
    bench.play(r#"host.absent("d");"#).converges(1);
    assert!(!bench.has("d"));
}
