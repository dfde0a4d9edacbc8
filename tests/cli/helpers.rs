use crate::support::Site;

#[test]
fn each_gives_the_right_value() {
    let cases = [
        (r#"net::address("10.0.0.5/24")"#, "10.0.0.5"),
        (r#"net::prefix("fd00::1/64")"#, "64"),
        (r#"net::netmask("10.0.0.5/20")"#, "255.255.240.0"),
        (r#"net::network("10.0.0.77/26")"#, "10.0.0.64/26"),
        (r#"net::broadcast("10.0.0.77/26")"#, "10.0.0.127"),
        (r#"net::host("10.0.0.9/23", 300)"#, "10.0.1.44"),
        (r#"net::host("10.0.0.0/24", -2)"#, "10.0.0.254"),
        (r#"net::add("10.0.0.255", 1)"#, "10.0.1.0"),
        (r#"net::add("fd00::9/64", 2)"#, "fd00::b/64"),
        (r#"net::subnet("10.0.0.0/16", 24, 3)"#, "10.0.3.0/24"),
        (r#"net::range("10.0.0.9-10")"#, r#"["10.0.0.9", "10.0.0.10"]"#),
        (r#"net::range("10.0.0.0/30")"#, r#"["10.0.0.1", "10.0.0.2"]"#),
        (r#"[net::contains("10.0.0.0/24", "10.0.0.1/8"), net::contains("10.0.0.0/24", "::1")]"#, "[true, false]"),
        (
            r#"[net::overlaps("10.0.1.0/24", "10.0.0.0/8"), net::overlaps("10.0.0.0/9", "10.128.0.0/9")]"#,
            "[true, false]",
        ),
        (
            r#"[net::is_address("::1"), net::is_address("10.0.0.1/8"), net::is_cidr("10.0.0.1")]"#,
            "[true, false, false]",
        ),
        (r#"to_base64("é?>") + to_base64(blob(1, 255))"#, "w6k/Pg==/w=="),
        (r#"from_base64("w6k_\nPg")"#, "é?>"),
        (r#"url_encode("a b/é~")"#, "a%20b%2F%C3%A9~"),
        (r#"sha256("abc")"#, "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"),
        (r#"sha512("abc").sub_string(0, 16)"#, "ddaf35a193617aba"),
        (r#"sha1("abc")"#, "a9993e364706816aba3e25717850c26c9cd0d89d"),
        (r"[regex::matches(`v1`, `\d`), regex::matches(`v1`, `^\d`)]", "[true, false]"),
        (r"[regex::find(`a/1.2`, `/(.+)`), regex::find(`a1`, `\d`), regex::find(`a`, `b`)]", r#"["1.2", "1", ()]"#),
        (r"regex::find_all(`:80 :443`, `:(\d+)`)", r#"["80", "443"]"#),
        (r"regex::captures(`1.34`, `(v)?(\d+)\.`)", r#"["1.", (), "1"]"#),
        (r#"regex::replace("a1 b2", `(?<l>\w)(\d)`, "$2${l}$$")"#, "1a$ 2b$"),
        (r"regex::split(`a, b`, `,\s*`)", r#"["a", "b"]"#),
        (r#"regex::escape("a.b")"#, r"a\.b"),
        ("time::format(86399)", "1970-01-01T23:59:59Z"),
        (r#"time::format(1700000000, "%Y%m%d %a")"#, "20231114 Tue"),
        (r#"[time::parse("1970-01-01T02:00:00+01:00"), time::parse("1970-01-02\n")]"#, "[3600, 86400]"),
        (r#"time::parse("Thu, 01 Jan 1970 00:01:00 GMT")"#, "60"),
        (r#"time::parse("Jan  2 00:00:01 1970 GMT", "%b %e %T %Y GMT")"#, "86401"),
        (r#"time::seconds("1d 1m")"#, "86460"),
        (r#"time::now() > time::parse("2025-01-01")"#, "true"),
    ];
    let playbook: String = cases.iter().map(|(call, _)| format!("print({call});\n")).collect();
    let ran = Site::with(&playbook).hl("run site.rhai").ok();
    assert_eq!(ran.stdout.lines().collect::<Vec<_>>(), cases.map(|(_, value)| value));
}

#[test]
fn a_time_is_written_in_the_zone_that_is_asked_for() {
    if !std::path::Path::new("/usr/share/zoneinfo/Europe/Oslo").exists() {
        return crate::support::skip("tzdata is not installed");
    }
    let site = Site::with(r#"for zone in ["Europe/Oslo", "local"] { print(time::format(1690000000, (), zone)); }"#);
    site.env("TZ", "Asia/Tokyo").hl("run site.rhai").stdout("2023-07-22T06:26:40+02:00\n2023-07-22T13:26:40+09:00\n");
}

#[test]
fn a_wrong_argument_is_refused_with_its_cause() {
    for (call, cause) in [
        (r#"net::host("10.0.0.0", 1)"#, "`10.0.0.0` is not a CIDR"),
        (r#"net::host("10.0.0.0/30", 4)"#, "too small to have an address 4"),
        (r#"net::add("10.0.0.250/24", 6)"#, "outside its network"),
        (r#"net::subnet("10.0.0.0/16", 8, 0)"#, "from 16 to 32"),
        (r#"net::range("fd00::/64")"#, "more than 65536 addresses"),
        (r#"regex::find("a", "(")"#, "not a regular expression: unclosed group"),
        (r#"regex::replace("a", "(a)", "$1x")"#, "no group `1x`"),
        (r#"time::format(0, "%F", "Mars/Base")"#, "no time zone"),
    ] {
        Site::with(call).hl("run site.rhai").code(2).says(cause);
    }
}

#[test]
fn what_a_plan_does_not_know_passes_through() {
    let site = Site::with(
        r#"
        let late = localhost().run("true").stdout;
        let made = [net::host(late, 1), net::add(`${late}/24`, 1), net::network(late), to_base64(late), sha256(late)];
        made += [from_base64(late), url_encode(late), regex::find(late, "a"), regex::replace(late, "a", "b")];
        print(`known: ${made.filter(|text| known(text))}`);
        if regex::matches(late, "a") { print("decided"); }
        "#,
    );
    site.hl("plan site.rhai").ok().says("known: []").says("incomplete").says("site.rhai:5");
}

#[test]
fn a_secret_stays_one_when_it_is_decoded() {
    let site = Site::with(r#"print(from_base64(secret("key")));"#).env("HL_SECRET_KEY", "c3dvcmRmaXNo");
    site.hl("run site.rhai").ok().stdout("********\n");
}
