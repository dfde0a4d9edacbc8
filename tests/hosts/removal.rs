//! Removal takes neither what the run declares by another route, nor what is someone else's.

use std::fs;

use crate::bench::Bench;

everywhere!(
    prune_spares_what_passes_between_an_upload_and_a_file,
    purge_spares_a_declared_file,
    prune_spares_a_line_that_is_declared_otherwise,
    prune_spares_a_declared_parent,
    a_line_is_not_taken_out_through_a_new_link,
    a_line_that_someone_repeated_stays,
    a_link_in_an_uploaded_files_place_stays,
);

const PRUNE: &str = "run --prune --yes";
const UPLOAD: &str = r#"host.upload("../source", "out", #{ purge: true });"#;
const FILE: &str = r#"host.file("out/a", #{ content: "a" });"#;

fn upload(bench: &Bench) {
    bench.site.write("source/a", "a").write("source/b", "b");
    bench.play(UPLOAD).run().ok();
}

fn prune_spares_what_passes_between_an_upload_and_a_file(bench: &Bench) {
    upload(bench);
    bench.play(FILE).hl(PRUNE).ok();
    assert_eq!((bench.has("out/a"), bench.has("out/b")), (true, false));

    bench.remove("out/a");
    bench.run().ok();
    bench.play(UPLOAD).hl(PRUNE).ok().says("declares it in another way");
    assert_eq!(bench.read("out/a"), "a");
    bench.hl("run --prune --yes --json").changed(0);
}

fn purge_spares_a_declared_file(bench: &Bench) {
    upload(bench);
    for name in ["source/a", "source/b"] {
        fs::remove_file(bench.site.path(name)).unwrap();
    }
    bench.play(&format!("{FILE} {UPLOAD}")).converges(1);
    assert_eq!((bench.has("out/a"), bench.has("out/b")), (true, false));
}

fn prune_spares_a_line_that_is_declared_otherwise(bench: &Bench) {
    bench.play(r#"host.line("f", "a=1"); host.line("g", "a=1"); host.block("h", "b", "a=1");"#).run().ok();
    bench.play(r#"host.file("f", #{ content: "a=1\n" }); host.file("g", #{ mode: "0600" }); host.line("h", "a=1");"#);
    bench.hl(PRUNE).ok();
    assert_eq!([bench.read("f"), bench.read("g")], ["a=1\n", ""]);
    assert!(bench.read("h").contains("a=1\n"));
}

fn prune_spares_a_declared_parent(bench: &Bench) {
    bench.play(r#"host.line("d/e/f", "a");"#).run().ok();
    bench.play(r#"host.dir("d");"#).hl(PRUNE).ok();
    assert_eq!((bench.has("d"), bench.has("d/e")), (true, false));
}

fn a_line_is_not_taken_out_through_a_new_link(bench: &Bench) {
    bench.write("theirs", "a\nb\n");
    bench.play(r#"host.line("f", "a");"#).run().ok();
    bench.remove("f");
    bench.link("f", "theirs");
    bench.hl("destroy --yes").says("something else has taken its place");
    assert_eq!(bench.read("theirs"), "a\nb\n");
}

fn a_line_that_someone_repeated_stays(bench: &Bench) {
    bench.play(r#"host.line("f", "a");"#).run().ok();
    bench.write("f", "a\n[theirs]\na\n");
    bench.hl("destroy --yes").says("more than once");
    assert_eq!(bench.read("f"), "a\n[theirs]\na\n");
}

fn a_link_in_an_uploaded_files_place_stays(bench: &Bench) {
    upload(bench);
    bench.remove("out/a");
    bench.link("out/a", "theirs");
    bench.hl("destroy --yes").says("it is not empty");
    assert_eq!((bench.has("out/a"), bench.has("out/b")), (true, false));

    bench.remove("out/a");
    upload(bench);
    bench.remove("out/b");
    bench.link("out/b", "theirs");
    fs::remove_file(bench.site.path("source/b")).unwrap();
    bench.hl("run --json").changed(0);
    assert!(bench.has("out/b"));
}
