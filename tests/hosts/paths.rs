//! Names, links and parents.

use std::fs;

use crate::bench::{Bench, text};

everywhere!(
    any_name_will_do,
    a_link_is_followed_and_stays,
    what_a_later_link_leads_to_is_never_removed,
    one_kind_of_thing_does_not_replace_another,
    a_detour_through_a_missing_directory_is_refused,
    only_the_parents_that_were_made_go,
    a_tilde_is_the_home_folder,
);

fn any_name_will_do(bench: &Bench) {
    let long = "n".repeat(254);
    let mut names = [" a  b ", "'\"\\", "two\nlines\n", "-rf", "*?[a]", "$(touch x)`touch y`;", "é☃\u{81}%s", &long];
    bench.write("a", "a bystander that the glob would match");
    bench.play(&format!(
        r#"for name in [{}] {{
            host.dir(name);
            let file = host.file(`${{name}}/${{name}}`, #{{ content: name, validate: "test -s %s" }});
            host.block(`${{name}}/b${{name}}`, "b", "text");
            host.run(["touch", `./${{name}}/c`], #{{ name: name, creates: `${{name}}/c`, watch: file, undo: ["rm", `./${{name}}/c`] }});
        }}"#,
        names.map(text).join(", ")
    ));
    bench.converges(4 * names.len());
    names.sort_unstable();
    assert_eq!(bench.names().into_iter().filter(|name| name != "a").collect::<Vec<_>>(), names);
    for name in names {
        assert_eq!(bench.read(&format!("{name}/{name}")), name);
    }
    bench.destroy();
    assert_eq!(bench.names(), ["a"]);
}

fn a_link_is_followed_and_stays(bench: &Bench) {
    bench.write("real\n", "old");
    bench.link("link", "real\n");
    bench.link("dangling", "target");
    bench.play(r#"for name in ["link", "dangling"] { host.file(name, #{ content: "new" }); }"#).converges(2);
    assert_eq!([bench.read("real\n"), bench.read("target")], ["new", "new"]);
    bench.destroy();
    assert_eq!(bench.names(), ["dangling", "link", "real\n"]);
    bench.link("loop", "loop");
    bench.play(r#"host.file("loop");"#).run().code(1).says("leads nowhere");
}

fn what_a_later_link_leads_to_is_never_removed(bench: &Bench) {
    bench.play(r#"host.file("f"); host.file("d/f"); host.file("g");"#).converges(3);
    bench.write("theirs/f", "precious");
    bench.write("theirs/g", "precious");
    bench.remove("g");
    bench.link("g", "theirs/g");
    bench.converges(0);
    bench.remove("f");
    bench.link("f", "theirs/f");
    fs::remove_dir_all(bench.path("d")).unwrap();
    bench.link("d", "theirs");
    bench.destroy().says("something else has taken its place");
    assert_eq!([bench.read("theirs/f"), bench.read("theirs/g")], ["precious"; 2]);
}

fn one_kind_of_thing_does_not_replace_another(bench: &Bench) {
    bench.write("d/f", "theirs");
    bench.play(r#"host.file("d");"#).run().code(1).says("is a directory");
    bench.play(r#"host.block("d", "b", "");"#).run().code(1).says("is a directory");
    bench.play(r#"host.dir("d/f");"#).run().code(1).says("is a file");
    bench.play(r#"host.file("d/f/g");"#).run().code(1).says("cannot write");
    bench.play(r#"host.run("mkfifo pipe"); host.file("pipe");"#).run().code(1).says("a device, pipe or socket");
    bench.destroy();
    assert_eq!(bench.read("d/f"), "theirs");
}

fn a_detour_through_a_missing_directory_is_refused(bench: &Bench) {
    bench.write("f", "theirs");
    bench.play(r#"host.file("missing/../f");"#).run();
    bench.destroy();
    assert_eq!((bench.names(), bench.read("f")), (vec!["f".to_owned()], "theirs".to_owned()));
}

fn only_the_parents_that_were_made_go(bench: &Bench) {
    fs::create_dir(bench.path("old")).unwrap();
    bench.play(r#"parallel(0..8, |i| host.file(`old/new/${i % 2}/f${i}`));"#).converges(8);
    bench.destroy();
    assert_eq!(fs::read_dir(bench.path("old")).unwrap().count(), 0);
}

fn a_tilde_is_the_home_folder(bench: &Bench) {
    bench.play(r#"host.dir("~"); host.file("~/f", #{ content: "here" }); print(host.query("cat ~/f").stdout);"#);
    bench.run().ok().stdout("here\n");
    assert!(!bench.has("~"));
}
