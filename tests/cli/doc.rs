//! `doc`, `list`, a playbook's `--help` and `completions`.

use crate::support::{Site, program};

#[test]
fn a_function_is_found_by_any_name_that_a_user_would_try() {
    let site = Site::new();
    for name in ["Host.dir", "host.dir", "dir", "dir()"] {
        site.hl(&format!("doc {name}")).ok().says("Host.dir(path, options?)\n").says("  mode ").says("Example:\n");
    }
    site.hl("doc Host").ok().says("Fields:\n").says("  address ").says("  Host.file ");
    site.hl("doc helm").ok().says("  helm::release ");
    site.hl("doc").ok().says("  parallel ").says("  ssh::host ").says("Types:\n");
    site.hl("doc paralel").code(2).says("did you mean `parallel`?");
    assert_eq!(site.hl("doc step --json").ok().events()[0]["topics"][0]["title"], "step(title, work)");
}

#[test]
fn a_bundled_module_is_described_and_a_template_is_printed_exactly() {
    let site = Site::new();
    site.hl("doc lib/haproxy").ok().says("  balance(host, routes");
    assert_eq!(site.hl("doc haproxy.cfg.j2").ok().stdout, include_str!("../../templates/haproxy.cfg.j2"));
}

#[test]
fn the_definitions_have_every_way_to_call_a_function() {
    let site = Site::new();
    site.hl("doc --definitions").ok();
    let (global, ssh) = (site.read(".rhai/definitions/hl.d.rhai"), site.read(".rhai/definitions/ssh.d.rhai"));
    assert!(global.starts_with("module static;\n") && ssh.starts_with("module ssh;\n"));
    for line in [
        "fn retry(work: FnPtr) -> ?;",
        "fn retry(options: Map, work: FnPtr) -> ?;",
        "fn dir(host: Host, path: String) -> Applied;",
        "/// Where other machines find it.\nfn get address(object: Host) -> String;",
    ] {
        assert!(global.contains(line), "{line}");
    }
    assert!(ssh.contains("fn host(address: String) -> Host;"));
}

#[test]
fn everything_listed_says_what_it_is() {
    let site = Site::new();
    site.hl("list").ok().says("  multipass-ha ").says("  lib/haproxy ").never_says("haproxy.cfg.j2");
    site.hl("list -v").ok().says("  haproxy.cfg.j2\n");
    let bundle = &site.hl("list --json").ok().events()[0];
    for entry in ["playbooks", "examples", "modules"].iter().flat_map(|group| bundle[group].as_array().unwrap()) {
        assert_ne!(entry["about"], "", "{} needs a `//!` line", entry["name"]);
    }
}

#[test]
fn help_lists_a_playbooks_own_parameters_and_runs_nothing() {
    let site = Site::with(
        r#"
        //! Sets up a site.
        import "more" as more;
        localhost().run("touch touched");
        param("port", 80, "The port", #{ min: 1, remember: true });
        param("hosts", (), "Where", #{ type: "list" });
        print(secret("api-token") + mistake);
        "#,
    );
    site.write("more.rhai", r#"fn tier() { param("tier", "web", "The tier", #{ choices: ["web", "db"] }) }"#);
    let own = "Sets up a site.

Parameters, for --var NAME=VALUE or a --vars file:
  port   The port [default: 80; at least 1; remembered]
  hosts  Where [required; list]
  tier   The tier [default: web; one of web, db]

Secrets that it may ask for:
  api-token  HL_SECRET_API_TOKEN
";
    for command in ["run site.rhai --help", "plan -h site.rhai --var port=1"] {
        site.hl(command).ok().stderr("").says("--vars <FILE>").says(own);
    }
    assert!(!site.has("touched") && !site.has("state"));
    site.hl("run --help").ok().never_says("Parameters,");
    site.hl("run missing.rhai --help").code(2).says("there is no playbook");
}

#[test]
fn bash_completes_commands_options_and_names() {
    let site = Site::new();
    site.hl("completions zsh").ok().says("#compdef hl");
    site.hl("completions fish").ok().says("complete -c hl");
    let Some(bash) = program("bash") else { return };
    site.write("hl.bash", &site.hl("completions bash").ok().stdout);
    for (typed, completed) in
        [("hl des", "destroy"), ("hl run --pru", "--prune"), ("hl new --from multip", "multipass-ha")]
    {
        let script = format!(
            r#". ./hl.bash; COMP_WORDS=({typed}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
            _hl hl "${{COMP_WORDS[COMP_CWORD]}}" "${{COMP_WORDS[COMP_CWORD - 1]}}"; echo "${{COMPREPLY[@]}}""#
        );
        site.run(site.program(&bash).args(["-c", &script])).ok().says(completed);
    }
}
