//! The expected variables and orders are what `ansible-inventory` and `ansible --list-hosts` 2.19 gave.

use serde_json::Value;

use crate::support::Site;
use crate::support::sshd::Sshd;

const FIXTURE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/inventory");

#[test]
fn both_forms_and_a_folder_give_each_host_the_variables_that_ansible_does() {
    let expected: Value = serde_json::from_str(include_str!("../fixtures/inventory.json")).unwrap();
    for path in ["hosts.ini", "hosts.yml", ""] {
        let site = Site::with(&format!(
            r#"
            let found = #{{}};
            let site = inventory("{FIXTURE}/{path}");
            for host in site.hosts("all", #{{ user: "me" }}) {{
                found[host.name] = site.vars(host);
                found[host.name].remove("inventory_hostname");
                found[host.name].remove("group_names");
            }}
            print(to_json(found));
            "#
        ));
        assert_eq!(serde_json::from_str::<Value>(&site.hl("run site.rhai").ok().stdout).unwrap(), expected, "{path}");
    }
}

#[test]
fn patterns_choose_the_hosts_that_ansible_does_in_its_order() {
    let cases = [
        ("all", "nas.lan web03.lan db-b web01.lan web02.lan edge db-a"),
        ("ungrouped", "nas.lan"),
        ("db:web", "db-a db-b edge web01.lan web02.lan web03.lan"),
        ("site:&staging", "web03.lan db-b"),
        ("!site", "nas.lan"),
        ("web:!web[0]", "web02.lan web03.lan edge"),
        ("site[1:2]", "web02.lan web03.lan"),
        ("web[-1]", "edge"),
        ("web[2:]", "web03.lan edge"),
        ("db*", "db-a db-b edge"),
        ("~(web0[12]|nas)", "nas.lan web01.lan web02.lan"),
        ("edge,nas.lan", "edge nas.lan"),
    ];
    let print = |pattern| format!("print(to_json(inventory(\"{FIXTURE}/hosts.ini\").names(\"{pattern}\")));\n");
    let ran = Site::with(&cases.map(|(pattern, _)| print(pattern)).concat()).hl("run site.rhai").ok();
    let found = ran.stdout.lines().map(|line| serde_json::from_str::<Vec<String>>(line).unwrap().join(" "));
    assert_eq!(found.collect::<Vec<_>>(), cases.map(|(_, hosts)| hosts));
    Site::with(&print("web:!stagin")).hl("run site.rhai").code(2).says("did you mean `staging`?");
}

#[test]
fn the_connection_variables_give_hosts_that_are_ready_to_use() {
    let Some(sshd) = Sshd::start() else { return };
    let site = Site::with(
        r#"
        let lab = inventory("lab/hosts");
        parallel(lab.hosts(), |host| host.file("motd", #{ content: lab.vars(host).motd }));
        "#,
    );
    let (user, port, key) = (&sshd.user, sshd.port, sshd.path("client_key"));
    let hosts = format!("[far]\r\nbox:{port} ansible_host=127.0.0.1\r\n[near]\r\nhere ansible_connection=local\r\n");
    site.write("lab/hosts", &format!("\u{feff}{hosts}"));
    let login = format!("ansible_user: '{{{{ admin }}}}'\nadmin: {user}\nansible_ssh_private_key_file: {key:?}");
    site.write("lab/group_vars/far.yml", &login);
    site.write("group_vars/all.yml", "motd: '{{ inventory_hostname }} in {{ group_names }}'");
    site.hl("run site.rhai").ok().says("box: file ./motd");
    assert_eq!(std::fs::read_to_string(sshd.home().join("motd")).unwrap(), r#"box in ["far"]"#);
    assert_eq!(site.read("motd"), r#"here in ["near"]"#);
}

#[test]
fn a_connection_that_would_not_be_ansibles_is_refused() {
    for (setting, cause) in [
        ("ansible_connection=winrm", "can be `ssh` or `local`, not `winrm`"),
        ("ansible_become=yes ansible_become_user=postgres", "`ansible_become_user` can only be `root`"),
        ("ansible_ssh_common_args='-o ProxyCommand=x'", "name the host in between with `-J"),
        ("ansible_host='{{ a | default(1) }}'", "`ansible_host` is encrypted, or is a template"),
        ("ansible_host='{{ ansible_host }}{{ ansible_host }}'", "is a template that hl cannot fill in"),
        ("ansible_port=ssh", "`ansible_port` must be a port, not `ssh`"),
    ] {
        let site = Site::with(r#"inventory("hosts").hosts();"#);
        site.write("hosts", &format!("box {setting}")).hl("run site.rhai").code(2).says("host `box`").says(cause);
    }
}

#[test]
fn a_password_is_masked_and_a_secret_stands_in_for_a_vault() {
    let site = Site::with(r#"let all = inventory("hosts"); all.hosts(); print(all.vars("me@box"));"#);
    site.write(
        "hosts",
        "me@box ansible_password=in-the-clear ansible_become=true ansible_become_pass='{{ vault_sudo }}'",
    );
    site.write("group_vars/all/vault.yml", "$ANSIBLE_VAULT;1.1;AES256\n3031");
    site.hl("run site.rhai").code(2).says("vault.yml is left out").says("HL_SECRET_VAULT_SUDO");
    site.env("HL_SECRET_VAULT_SUDO", "from-outside")
        .hl("run site.rhai")
        .ok()
        .says("********")
        .never_says("in-the-clear");
}
