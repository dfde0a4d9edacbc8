//! The content and attributes of files and directories.

use std::fs;
use std::os::unix::fs::MetadataExt as _;

use crate::bench::{Bench, noise};
use crate::support::skip;

everywhere!(
    a_file_is_made_mended_and_removed,
    a_directory_is_made_mended_and_removed_once_empty,
    what_was_there_before_or_is_kept_stays,
    any_bytes_are_written,
    a_large_source_is_copied,
    a_mode_is_exact,
    owners_are_set_and_outlast_new_content,
    invalid_content_is_not_installed,
    a_file_that_was_never_made_is_not_destroyed_for_anothers,
    a_plan_shows_the_text_only_of_public_files,
);

fn a_file_is_made_mended_and_removed(bench: &Bench) {
    bench.play(r#"host.file("f", #{ content: "right\n", mode: "0640" });"#);
    bench.converges(1);
    let written = || bench.path("f").metadata().map(|about| (about.ino(), about.modified().unwrap())).unwrap();
    let first = written();
    bench.chmod("f", 0o666);
    bench.converges(1);
    assert_eq!(written(), first);
    bench.write("f", "wrong\n");
    bench.converges(1);
    assert_eq!((bench.read("f").as_str(), bench.mode("f")), ("right\n", 0o640));
    bench.destroy();
    assert!(bench.names().is_empty());
}

fn a_directory_is_made_mended_and_removed_once_empty(bench: &Bench) {
    bench.play(r#"host.dir("a/b/", #{ mode: "0750" }); host.file("a/b/f"); host.dir("used"); host.dir("gone");"#);
    bench.converges(4);
    bench.chmod("a/b", 0o2777);
    bench.converges(1);
    assert_eq!((bench.mode("a"), bench.mode("a/b")), (0o755, 0o750));
    bench.write("used/\n", "");
    fs::remove_dir(bench.path("gone")).unwrap();
    bench.destroy().says("it is not empty");
    assert_eq!(bench.names(), ["used"]);
}

fn what_was_there_before_or_is_kept_stays(bench: &Bench) {
    bench.write("old", "theirs");
    bench.chmod("old", 0o751);
    bench.write("untouched", "theirs");
    bench
        .play(r#"host.file("old", #{ content: "ours" }); host.file("untouched"); host.file("kept", #{ keep: true });"#);
    bench.converges(2);
    bench.destroy().says("it was there before");
    assert_eq!(bench.names(), ["kept", "old", "untouched"]);
    assert_eq!((bench.read("old") + &bench.read("untouched"), bench.mode("old")), ("ourstheirs".to_owned(), 0o751));
}

fn any_bytes_are_written(bench: &Bench) {
    bench.write("all", [0xff, 0, 0x1e]);
    bench.play(
        r#"let all = blob(); for byte in 0..256 { all.push(byte); }
        host.file("all", #{ content: all });
        host.file("empty", #{ content: "" });
        host.file("open", #{ content: "\n\nno end" });"#,
    );
    bench.converges(3);
    assert_eq!(fs::read(bench.path("all")).unwrap(), (0..=255).collect::<Vec<u8>>());
    assert_eq!([bench.read("empty"), bench.read("open")], ["", "\n\nno end"]);
}

fn a_large_source_is_copied(bench: &Bench) {
    let bytes = noise(24 << 20);
    fs::write(bench.site.path("image"), &bytes).unwrap();
    bench.play(r#"host.file("copy", #{ source: "../image" });"#).converges(1);
    assert!(fs::read(bench.path("copy")).unwrap() == bytes);
}

fn a_mode_is_exact(bench: &Bench) {
    bench.play(
        r#"for mode in ["0000", "0200", "4755"] { host.file(`f${mode}`, #{ mode: mode }); }
        for mode in ["0600", "1777", "2750"] { host.dir(`d${mode}`, #{ mode: mode }); }"#,
    );
    bench.converges(6);
    for name in bench.names() {
        assert_eq!(format!("{:04o}", bench.mode(&name)), name[1..]);
    }
    bench.destroy();
    assert!(bench.names().is_empty());
}

fn owners_are_set_and_outlast_new_content(bench: &Bench) {
    if bench.path(".").metadata().unwrap().uid() != 0 {
        return skip("only root can give a file away");
    }
    let owners = |name| bench.path(name).metadata().map(|about| (about.uid(), about.gid())).unwrap();
    bench
        .play(r#"host.file("f", #{ owner: 4321, group: "4322", mode: "4755" }); host.dir("d", #{ owner: "nobody" });"#);
    bench.converges(2);
    assert_ne!(owners("d").0, 0);
    bench.play(r#"host.file("f", #{ content: "new" });"#).converges(1);
    assert_eq!((owners("f"), bench.mode("f")), ((4321, 4322), 0o4755));
    bench.play(r#"host.file("g", #{ owner: "no-such-user" });"#).run().code(1).says("no-such-user");
    assert_eq!(bench.names(), ["d", "f"]);
}

fn invalid_content_is_not_installed(bench: &Bench) {
    for (round, check) in
        ["grep good %s", "grep good '%s'", r#"grep good \"%s\""#, "sh -c 'grep good %s'"].iter().enumerate()
    {
        let declare = |content: &str| {
            let validate = format!("{check} || {{ echo $((6 * 7)) faults; false; }}");
            bench.play(&format!(r#"host.file("a b/f", #{{ content: "{content}", validate: "{validate}" }});"#)).run()
        };
        declare(&format!("good {round}")).ok();
        declare("bad").code(1).says("is not valid").says("42 faults");
        assert_eq!(bench.read("a b/f"), format!("good {round}"));
        assert_eq!(fs::read_dir(bench.path("a b")).unwrap().count(), 1);
    }
}

fn a_file_that_was_never_made_is_not_destroyed_for_anothers(bench: &Bench) {
    bench.play(r#"host.file("f", #{ content: "mine", validate: "false %s" });"#).run().code(1);
    bench.write("f", "by hand");
    bench.site.hl("destroy site.rhai --yes").ok();
    assert_eq!(bench.read("f"), "by hand");
}

fn a_plan_shows_the_text_only_of_public_files(bench: &Bench) {
    bench.site.write("source", "new line\n");
    for (name, mode) in [("public", 0o644), ("private", 0o640), ("shared", 0o600)] {
        bench.write(name, format!("# hl: begin b\n{name} line\n# hl: end b\n"));
        bench.chmod(name, mode);
    }
    bench.play(
        r#"for name in ["public", "private"] { host.file(name, #{ source: "../source" }); }
        host.block("shared", "b", "new");"#,
    );
    bench.hl("plan").ok().says("public line").says("new line").never_says("private line").never_says("shared line");
}
