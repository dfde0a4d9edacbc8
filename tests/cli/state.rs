use crate::files;
use crate::support::Site;

fn mark(site: &Site, stack: &str) -> serde_json::Value {
    let secrets = site.read(&format!("state/stacks/{stack}/secrets.json"));
    serde_json::from_str::<serde_json::Value>(&secrets).unwrap()["id"].take()
}

#[test]
fn forget_drops_entries_and_touches_nothing() {
    let site = Site::with(&files(&["a", "b", "c"]));
    site.hl("run site.rhai").ok();
    site.hl("state forget nothing").code(2).says("the stack has nothing named `nothing`");
    site.hl(&format!("state forget {}", site.path("a").display()))
        .ok()
        .stderr("note: forgot localhost: file [SITE]/a\n");
    site.hl("status").ok().says("2 resources");
    site.hl("state forget localhost").ok();
    site.hl("destroy --json").changed(0);
    assert!(site.has("a") && site.has("b"));
}

#[test]
fn forget_takes_the_only_stack_that_has_the_name() {
    let site = Site::with(&files(&["a"]));
    site.hl("run site.rhai").ok();
    site.write("other.rhai", &files(&["b"])).hl("run other.rhai").ok();
    site.hl("state forget localhost").code(2).says("any of the stacks other, site");
    site.hl(&format!("state forget {}", site.path("b").display())).ok().says("forgot localhost: file [SITE]/b");
}

#[test]
fn a_renamed_stack_keeps_its_mark_and_what_it_owns() {
    let site = Site::with(&files(&["a"]));
    site.hl("run site.rhai").ok();
    site.write("other.rhai", "").hl("run other.rhai").ok();
    let before = mark(&site, "site");
    site.hl("state rename site other").code(2).says("there is a stack named `other` already");
    site.hl("state rename missing new").code(2).says("there is no stack named `missing`");
    site.hl("state rename site ../out").code(2);
    site.hl("state rename site middle").ok();
    site.hl("state rename new --stack middle").ok();
    assert_eq!(mark(&site, "new"), before);
    site.write("new.rhai", &files(&["a"])).hl("run new.rhai --json").changed(0);
    site.hl("destroy new.rhai --yes --json").changed(1);
}

#[test]
fn a_stack_travels_encrypted() {
    let here = Site::with(&format!("output(`p`, password(`p`));\n{}", files(&["a"])));
    here.hl("run site.rhai").ok();
    here.hl("state export stack.hl").code(2).says("set HL_SECRET_PASSPHRASE");
    let here = here.env("HL_SECRET_PASSPHRASE", "open sesame");
    here.hl("state export stack.hl").ok();
    here.hl("state export site.rhai").code(2).says("exists already");
    assert!(!here.tree("stack.hl").contains("secrets.json"));

    let import = format!("state import {}", here.path("stack.hl").display());
    let there = Site::new().env("HL_SECRET_PASSPHRASE", "open barley");
    there.hl(&import).code(2).says("the passphrase is wrong");
    there.write("junk", "junk").hl("state import junk").code(2).says("did not write it");
    let there = there.env("HL_SECRET_PASSPHRASE", "open sesame");
    there.hl(&import).ok();
    there.hl(&import).code(2).says("already");
    assert_eq!(mark(&there, "site"), mark(&here, "site"));
    there.hl("output p").ok().stdout(&here.hl("secret show p").stdout);
    there.hl("destroy --yes --json").changed(1);
}

#[test]
fn the_passwords_of_what_was_kept_outlast_a_repeated_destroy() {
    let site = Site::with(r#"localhost().file("db", #{ content: password("db"), keep: true });"#);
    site.hl("run site.rhai").ok();
    for _ in 0..2 {
        site.hl("destroy --stack site --yes").ok().says("--delete-data").never_says("This deletes");
        site.hl("secret show db --stack site").ok().stdout(&format!("{}\n", site.read("db")));
    }
    site.hl("destroy --stack site --delete-data").code(2).says("This deletes the stack's key and passwords");
    site.hl("destroy --stack site --delete-data --yes").ok();
    assert!(site.has("db") && !site.has("state/stacks/site"));
}
