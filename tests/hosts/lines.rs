//! Single lines in files that are otherwise someone else's.

use std::fs;

use crate::bench::Bench;

everywhere!(
    an_added_line_follows_its_value_and_is_taken_out,
    a_line_that_was_there_or_replaced_another_stays,
    a_line_is_pruned_only_when_nothing_declares_it,
    a_refused_edit_changes_nothing,
    parallel_lines_all_land_and_go_with_their_file,
    absent_lines_are_removed_for_good,
);

fn an_added_line_follows_its_value_and_is_taken_out(bench: &Bench) {
    bench.write("f", b"\xff theirs\r\nMatch a\r\n");
    let port = |port| format!(r#"host.line("f", "Port {port}", #{{ replaces: "^Port ", before: "^Match " }});"#);
    bench.play(&port(22)).converges(1);
    assert_eq!(fs::read(bench.path("f")).unwrap(), b"\xff theirs\r\nPort 22\r\nMatch a\r\n");
    bench.write("f", "Port 1\nlater\n");
    bench.converges(1);
    bench.play(&port(23)).converges(1);
    assert_eq!(bench.read("f"), "Port 23\nlater\n");
    bench.destroy();
    assert_eq!(bench.read("f"), "later\n");
}

fn a_line_that_was_there_or_replaced_another_stays(bench: &Bench) {
    bench.write("f", "same\n#a=1\n");
    bench.play(r#"host.line("f", "same"); host.line("f", "a=2", #{ replaces: "^#?a=" });"#);
    bench.hl("plan").ok().says("-#a=1").says("+a=2");
    bench.converges(1);
    bench.destroy().says("stays: it was there before");
    assert_eq!(bench.read("f"), "same\na=2\n");
}

fn a_line_is_pruned_only_when_nothing_declares_it(bench: &Bench) {
    bench.write("f", "theirs\n");
    bench.play(r#"host.line("f", "a=1"); host.line("f", "b=1");"#).converges(2);
    bench.play(r#"host.line("f", "a=1", #{ replaces: "^a=" });"#).hl("run --prune --yes").ok();
    assert_eq!(bench.read("f"), "theirs\na=1\n");
    bench.destroy();
    assert_eq!(bench.read("f"), "theirs\n");
}

fn a_refused_edit_changes_nothing(bench: &Bench) {
    bench.write("f", "a=1\nba=1\n");
    bench.play(r#"host.line("f", "a=2", #{ replaces: "a=" });"#).run().code(1).says("would replace 2 lines");
    bench.play(r#"host.line("f", "c", #{ validate: "! grep c %s" });"#).run().code(1).says("is not valid");
    bench.play(r#"host.line("f", "c\nd");"#).run().code(2).says("must be one line");
    bench.play(r#"host.absent_lines("f", ".*");"#).run().code(2).says("matches every line");
    assert_eq!(bench.read("f"), "a=1\nba=1\n");
    // The failed attempt lays no claim to the line that someone then adds.
    bench.write("f", "c\n");
    bench.destroy();
    assert_eq!(bench.read("f"), "c\n");
}

fn parallel_lines_all_land_and_go_with_their_file(bench: &Bench) {
    bench.write("other", "");
    bench.play(r#"parallel(0..6, |i| host.line("d/f", `line ${i}`));"#).converges(6);
    assert_eq!(bench.read("d/f").lines().count(), 6);
    bench.destroy();
    assert_eq!(bench.names(), ["other"]);
}

fn absent_lines_are_removed_for_good(bench: &Bench) {
    bench.write("f", "debug 1\nkeep\ndebug 2");
    bench.play(r#"host.absent_lines("f", "^debug "); host.absent_lines("missing", "x y");"#).converges(1);
    bench.destroy();
    assert_eq!(bench.read("f"), "keep\n");
    assert_eq!(bench.names(), ["f"]);
}
