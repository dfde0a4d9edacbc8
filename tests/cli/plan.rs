use crate::files;
use crate::support::Site;

#[test]
fn a_first_plan_writes_nothing_at_all() {
    let site = Site::with(
        r#"
        let host = localhost();
        param("n", 1, "N", #{ remember: true });
        host.file("a", #{ content: bcrypt(password("admin")) });
        host.run("touch b");
        wait_until("ever", || false);
        sleep("1h");
        output("password", password("admin"));
        "#,
    );
    let before = site.tree(".");
    site.hl("plan site.rhai --exit-code").code(3).stderr("").stdout(
        "
        create    localhost: file [SITE]/a
        run       localhost: run touch b
        plan: 1 to change, 0 unchanged, 1 action ([TIME])
        password = (known after run)
        ",
    );
    assert_eq!(site.tree("."), before);
}

#[test]
fn it_shows_drift_as_a_diff_and_leaves_the_state_alone() {
    let site = Site::with(r#"localhost().file("a", #{ content: "one\ntwo\n" + password("p") + "\n", mode: "0644" });"#);
    site.hl("run site.rhai").ok();
    site.hl("plan site.rhai --exit-code").ok();
    site.write("a", &site.read("a").replace("two", "2"));
    site.run(site.program("chmod").args(["755", "a"])).ok();
    let before = site.tree(".");
    site.hl("plan site.rhai").ok().stdout(
        "
        update    localhost: file [SITE]/a
                    content
                      @@ -1,3 +1,3 @@
                       one
                      -2
                      +two
                       ********
                    mode: 0755 -> 0644
        plan: 1 to change, 0 unchanged ([TIME])
        ",
    );
    assert_eq!(site.tree("."), before);
    site.hl("run site.rhai --json").changed(1);
    site.hl("plan site.rhai --exit-code").ok();
}

#[test]
fn it_lists_what_is_no_longer_mentioned() {
    let site = Site::with(&files(&["a", "b"]));
    site.hl("run site.rhai").ok();
    site.write("site.rhai", &files(&["a"])).hl("plan site.rhai --exit-code").ok().stdout(
        "
        No longer in the playbook; --prune removes:
          localhost: file [SITE]/b
        plan: 0 to change, 1 unchanged ([TIME])
        ",
    );
    site.hl("plan site.rhai --exit-code --prune").code(3).says("remove    localhost: file [SITE]/b");
    site.hl("plan site.rhai --replace a").code(2);
    site.hl(&format!("plan site.rhai --replace {}", site.path("a").display())).ok().says("create    localhost: file");
    assert!(site.has("a") && site.has("b"));
}

#[test]
fn it_is_incomplete_from_where_it_would_have_to_guess() {
    for guess in [
        "ran.code",
        r#"ran.stdout == "yes""#,
        r#""yes" in ran.stdout"#,
        r#"ran.stdout.split(",")"#,
        "ran.stdout.len",
        "parse_int(ran.stdout)",
        "from_json(ran.stdout)",
        "from_yaml(ran.stdout)",
        r#"localhost().file("c", #{ mode: ran.stdout })"#,
        "try { [1].map(|n| ran.code) } catch {}",
    ] {
        let site = Site::with(&files(&["a"]));
        site.hl("run site.rhai").ok();
        site.write("site.rhai", &format!("let ran = localhost().run(\"date\");\n{guess};"));
        (site.hl("plan site.rhai --exit-code --prune").code(3))
            .says("incomplete from here: ")
            .says("is not known until the run\n  at site.rhai:2:")
            .never_says("file [SITE]/a");
    }
}

#[test]
fn an_unknown_value_passes_through_text_and_known_text_is_as_ever() {
    let site = Site::with(
        r#"
        let host = localhost();
        let now = host.run("date").stdout;
        host.file("a", #{ content: template("a.j2", #{ now: `at ${now}` }) });
        ensure("it is late", || host.query(`test ${now}`).code == 0, || ());
        let text = "a,b";
        text.truncate(2);
        print([known(now), now == now, "a" == "b", "a" < "b", "a" in "abc", "a,b".split(","), text, text.len]);
        "#,
    );
    (site.write("a.j2", "{{ now }}").hl("plan site.rhai").ok().never_says("incomplete"))
        .says("unknown   it is late")
        .says(r#"[false, true, false, true, true, ["a", "b"], "a,", 2]"#);
}

#[test]
fn a_failure_in_a_plan_is_a_failure() {
    let site = Site::with(
        r#"let ran = localhost().run("date"); parallel(0..2, #{ keep_going: true }, |n| if n == 0 { ran.code } else { throw "no" });"#,
    );
    site.hl("plan site.rhai").code(1).says("error: no");
}
