//! Passwords for logins and for sudo, against real PAM.

use crate::lab::Lab;

const PASSWORD: &str = "it's $a pass";
const PLAYBOOK: &str = r#"
    let options = #{ user: "pat", password: secret("login"), sudo: true };
    if param("wrong", false, "Whether to give sudo a wrong password") { options.sudo_password = "not-this-one"; }
    let host = ssh::host("10.77.0.10", options);
    parallel(0..4, |i| host.file(`/etc/note${i}`, #{ content: "for root" }));
    print(host.run("id -un; cat", #{ stdin: "input" }).stdout);
"#;

#[test]
fn a_password_logs_in_and_answers_sudo() {
    let Some(lab) = Lab::with(PLAYBOOK) else { return };
    lab.site.write("right", PASSWORD).write("wrong", "not-this-one");
    let hl = |password: &str, arguments: &str| lab.sh(&format!("HL_SECRET_LOGIN_FILE={password} hl {arguments}"));
    let allow = |settings: &str| {
        lab.on("a", &format!("printf '{settings}\\n' >/etc/ssh/sshd_config.d/00-test.conf; systemctl restart ssh"))
    };
    let failures =
        |service: &str| lab.on("a", &format!("journalctl | grep -c '{service}:auth): [a]uthentication failure'"));
    lab.text("multipass launch --name a");
    lab.on("a", &format!("useradd -m -G sudo pat; chpasswd <<'END'\npat:{PASSWORD}\nEND"));

    allow("PasswordAuthentication no");
    hl("right", "run site.rhai").code(1).says("the server takes no password");
    allow("PasswordAuthentication yes");
    hl("wrong", "run site.rhai").code(1).says("check the user's name and the password");
    hl("right", "run site.rhai --var wrong=true").code(1).says("sudo refused the password");
    assert_eq!([failures("sshd"), failures("sudo")], ["1", "1"], "more would lock an account");
    hl("right", "run site.rhai -v").ok().stdout("root\ninput\n").never_says(PASSWORD);
    assert_eq!(lab.text("grep -rlFf right ~/.local/state || true"), "");

    // A password that sudo does not ask for must not reach the command.
    allow("PasswordAuthentication no\\nKbdInteractiveAuthentication yes");
    lab.on("a", "echo 'pat ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers.d/pat");
    hl("right", "run site.rhai").ok().stdout("root\ninput\n");
    lab.on("a", "rm /etc/sudoers.d/pat; deluser --quiet pat sudo");
    hl("right", "run site.rhai").code(1).says("not in the sudoers file");

    lab.on("a", "adduser --quiet pat sudo");
    hl("right", "destroy site.rhai --yes").ok();
    assert_eq!(lab.on("a", "find /etc -name 'note?'"), "");
}
