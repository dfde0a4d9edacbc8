//! The way to a Rancher: from variables, or from the outputs of the stack that installed it.

/// Where Rancher is, what it is trusted by, and whom to log in as.
fn params() {
    #{
        url: param("rancher_url", "", "Rancher's URL, if not that of rancher_stack", #{ remember: true }),
        stack: param("rancher_stack", "rancher-bootstrap", "The stack that installed Rancher", #{ remember: true }),
        address: param("rancher_address", "", "Rancher's IP address, if DNS does not know its name", #{
            pattern: "[0-9a-fA-F.:]*",
            remember: true,
        }),
        ca: param("rancher_ca", "", "The file of the CA that vouches for Rancher", #{ type: "path", remember: true }),
        fingerprint: param("rancher_fingerprint", "", "Or the SHA-256 of its certificate", #{ remember: true }),
        insecure: param("rancher_insecure", false, "Or accept any certificate"),
        user: param("rancher_user", "", "Log in as this user with the secret rancher_password, not with a token", #{
            remember: true,
        }),
    }
}

/// `token` is a closure that gives the API token. It is not called if there is a user to log in as.
fn connect(settings, token) {
    let site = if settings.url == "" { installed(settings) } else { settings };
    let login = if site.user == "" { #{ token: token.call() } } else { #{ password: secret("rancher_password") } };
    rancher::connect(site.url, login + #{
        user: site.user,
        address: site.address,
        ca: site.ca,
        fingerprint: site.fingerprint,
        insecure: site.insecure,
    })
}

/// The settings, with what they leave open taken from the stack that installed Rancher.
private fn installed(settings) {
    let found = #{};
    try { found = outputs(settings.stack); } catch {}
    require("url" in found, `set rancher_url, or run rancher-bootstrap first: ${settings.stack} has no output url`);
    settings.url = found.url;
    if settings.address == "" { settings.address = found.address; }
    if settings.ca == "" && settings.fingerprint == "" && !settings.insecure { settings.ca = found.ca; }
    settings
}
