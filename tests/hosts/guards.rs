//! Commands as resources: `creates`, `unless`, `watch` and `undo`.

use crate::bench::Bench;

everywhere!(
    a_command_runs_only_if_every_guard_calls_for_it,
    watch_follows_files_and_directories,
    a_change_is_owed_its_command_until_that_succeeds,
    commands_that_differ_only_in_their_input_are_two,
    undo_removes_only_what_the_command_made,
);

fn a_command_runs_only_if_every_guard_calls_for_it(bench: &Bench) {
    bench.play(
        r#"host.run("echo x >>log; touch ./-made", #{ creates: "-made", unless: "test -e $F", env: #{ F: "off" } });"#,
    );
    bench.converges(1);
    bench.remove("-made");
    bench.write("off", "");
    bench.converges(0);
    bench.remove("off");
    bench.converges(1);
    assert_eq!(bench.read("log"), "x\nx\n");
}

fn watch_follows_files_and_directories(bench: &Bench) {
    bench.write("conf.d/a", "1");
    bench.play(r#"host.run("echo x >>log", #{ watch: [host.file("conf", #{ content: "1" }), "conf.d", "later"] });"#);
    bench.converges(2);
    bench.write("conf", "drift");
    bench.converges(2);
    bench.write("conf.d/b", "1");
    bench.converges(1);
    bench.write("later", "");
    bench.converges(1);
    assert_eq!(bench.read("log"), "x\n".repeat(4));
    bench.site.run(bench.command("run --json").env("TZ", "XYZ-9").env("LANG", "C.UTF-8")).changed(0);
}

fn a_change_is_owed_its_command_until_that_succeeds(bench: &Bench) {
    bench.play(
        r#"let built = host.run("touch built", #{ creates: "built" });
        host.run("test ! -e broken && echo x >>log", #{ watch: built });"#,
    );
    bench.converges(2);
    bench.remove("built");
    bench.write("broken", "");
    bench.run().code(1);
    bench.remove("broken");
    bench.converges(1);
    assert_eq!(bench.read("log"), "x\nx\n");
}

fn commands_that_differ_only_in_their_input_are_two(bench: &Bench) {
    bench.play(r#"for input in ["a", "b"] { host.run("cat >>log", #{ stdin: input, watch: "conf" }); }"#);
    bench.converges(2);
    assert_eq!(bench.read("log"), "ab");
}

fn undo_removes_only_what_the_command_made(bench: &Bench) {
    bench.write("theirs", "");
    bench.play(
        r#"for name in ["it's ours", "theirs"] {
            host.run(["touch", name], #{ name: name, creates: name, env: #{ F: name }, undo: "rm \"$F\"" });
        }
        host.run("touch lasting", #{ creates: "lasting" });"#,
    );
    bench.converges(2);
    bench.destroy().says("it has no `undo`");
    assert_eq!(bench.names(), ["lasting", "theirs"]);
}
