use crate::support::Site;

#[test]
fn an_output_is_shown_and_kept() {
    let site = Site::with(r#"output("url", "http://example.test");"#);
    site.hl("run site.rhai").ok().stdout("url = http://example.test\n");
    site.hl("output url").ok().stdout("http://example.test\n").stderr("");
}
