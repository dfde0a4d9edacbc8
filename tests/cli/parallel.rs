use crate::support::Site;

#[test]
fn results_keep_their_order_through_captures_and_nesting() {
    let site = Site::with(
        r#"
        let base = #{ n: 10 };
        let scale = |x| x * base.n;
        print(parallel(1..=3, |a| { sleep(`${(3 - a) * 20}ms`); parallel(0..2, |b| scale.call(a) + b) }));
        "#,
    );
    site.hl("run site.rhai").ok().stdout("[[10, 11], [20, 21], [30, 31]]\n");
}

#[test]
fn branches_really_run_at_once() {
    let site = Site::with(
        r#"
        let host = localhost();
        parallel(0..3, |n| {
            host.run(`touch here-${n}`);
            wait_until("the others", #{ every: "10ms", timeout: "60s" }, || host.query("ls here-0 here-1 here-2").code == 0);
        });
        "#,
    );
    site.hl("run site.rhai").ok();
}

#[test]
fn a_branch_cannot_change_what_it_captures() {
    for change in ["count += n", "list.push(n)", "map.old = n", "map.fresh = n", "map.inner[`k${n}`] = n"] {
        let variables = "let count = 0; let list = []; let map = #{ old: 0, inner: #{} };";
        let site = Site::with(&format!("{variables} parallel(0..2, |n| {{ {change}; }});"));
        site.hl("run site.rhai").code(2).says("return a value instead");
    }
}

#[test]
fn after_a_failure_no_new_branch_starts() {
    let site = Site::with("parallel(0..3, #{ limit: 1 }, |n| { print(n); throw `branch ${n}`; });");
    site.hl("run site.rhai").code(1).stdout("0\n");
}

#[test]
fn with_keep_going_all_start_and_every_failure_is_reported() {
    let site = Site::with("parallel(0..3, #{ limit: 1, keep_going: true }, |n| if n != 1 { throw `branch ${n}`; });");
    let ran = site.hl("run site.rhai --json").code(1).says("error: branch 0").says("error: branch 2");
    assert_eq!(ran.summary()["failed"], 2);
}

#[test]
fn a_running_branch_finishes_after_another_fails() {
    let site = Site::with(
        r#"
        let host = localhost();
        parallel(0..2, |n| {
            if n == 0 { host.run("until [ -e started ]; do sleep 0.02; done; false"); }
            host.run("touch started; sleep 0.3; touch finished");
        });
        "#,
    );
    site.hl("run site.rhai").code(1);
    assert!(site.has("finished"));
}

#[test]
fn a_closure_of_the_wrong_shape_is_explained() {
    Site::with("parallel([1], || 1);").hl("run site.rhai").code(2).says("how many arguments it takes");
}

#[test]
fn rolling_finishes_a_batch_before_the_next_and_stops_at_one_that_fails() {
    let site =
        Site::with("print(rolling(1..=3, #{ batch: 2 }, |n| { if n == 1 { sleep(`300ms`); } print(n); n * n }));");
    let printed = site.hl("run site.rhai").ok().stdout;
    assert!(printed.ends_with("3\n[1, 4, 9]\n"), "{printed}");
    Site::with("rolling(0..3, |n| { print(n); if n == 1 { throw `no`; } });")
        .hl("run site.rhai")
        .code(1)
        .stdout("0\n1\n");
}
