//! Blocks in files that are otherwise someone else's.

use std::fs;

use crate::bench::{Bench, HOLD};

everywhere!(
    a_block_is_added_mended_and_taken_out,
    a_file_made_for_blocks_goes_with_the_last,
    broken_markers_stop_the_run,
    parallel_blocks_in_one_file_all_land,
    what_another_writes_meanwhile_is_not_lost,
);

fn a_block_is_added_mended_and_taken_out(bench: &Bench) {
    bench.write("f", b"\xff\0theirs\n");
    bench.chmod("f", 0o600);
    bench.play(r#"host.block("f", "b", "ours", #{ comment: "//" });"#).converges(1);
    assert_eq!(fs::read(bench.path("f")).unwrap(), b"\xff\0theirs\n// hl: begin b\nours\n// hl: end b\n");
    bench.write("f", "top\n// hl: begin b\nedited\n// hl: end b\nbottom");
    bench.converges(1);
    assert_eq!(bench.read("f"), "top\n// hl: begin b\nours\n// hl: end b\nbottom");
    bench.destroy();
    assert_eq!((bench.read("f").as_str(), bench.mode("f")), ("top\nbottom", 0o600));
}

fn a_file_made_for_blocks_goes_with_the_last(bench: &Bench) {
    bench.play(
        r#"for name in ["d/ours", "shared", "replaced"] { host.block(name, "a", "1"); host.block(name, "b", ""); }"#,
    );
    bench.converges(6);
    bench.write("shared", bench.read("shared") + "theirs\n");
    bench.remove("replaced");
    bench.write("replaced/f", "");
    bench.destroy();
    assert_eq!(bench.names(), ["replaced", "shared"]);
    assert_eq!(bench.read("shared"), "theirs\n");
}

fn broken_markers_stop_the_run(bench: &Bench) {
    bench.write("f", "# hl: begin b\ntheirs\n");
    bench.play(r#"host.block("f", "b", "ours");"#).run().code(1).says("are not one pair");
    assert_eq!(bench.read("f"), "# hl: begin b\ntheirs\n");
}

fn parallel_blocks_in_one_file_all_land(bench: &Bench) {
    bench.play(r#"parallel(0..16, #{ limit: 16 }, |i| host.block("f", `b${i}`, `line ${i}`));"#).converges(16);
    assert_eq!(bench.read("f").lines().count(), 3 * 16);
    bench.destroy();
    assert!(bench.names().is_empty());
}

fn what_another_writes_meanwhile_is_not_lost(bench: &Bench) {
    // First while the file is being made, then while it is being edited.
    for text in ["one", "two"] {
        bench.play(&format!(r#"host.block("f", "b", "{text}", #{{ validate: ": %s; touch started; {HOLD}" }});"#));
        let run = bench.start("");
        bench.write("f", format!("theirs {text}\n"));
        bench.remove("hold");
        bench.finish(run).ok();
        assert_eq!(bench.read("f"), format!("theirs {text}\n# hl: begin b\n{text}\n# hl: end b\n"));
        bench.remove("started");
    }
}
