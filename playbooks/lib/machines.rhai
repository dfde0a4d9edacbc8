//! What every machine of a group gets: its peers' names, DNS servers and the user's own SSH keys.

fn params() {
    let keys = param("ssh_keys", [], "Public keys, or their files, that may log in as ubuntu", #{ remember: true });
    let dns = param("dns", [], "DNS servers to use instead of the network's", #{
        pattern: `(\d{1,3}\.){3}\d{1,3}|[\da-fA-F:]*:[\da-fA-F:]*`,
        remember: true,
    });
    #{ keys: keys.map(|key| public_key(key)), dns: dns }
}

private fn public_key(given) {
    let is_key = |text| ["ssh-", "ecdsa-", "sk-"].some(|start| text.starts_with(start)) && " AAAA" in text;
    let key = if is_key.call(given) { given } else { read_file(given) };
    require(is_key.call(key), `${given} in ssh_keys is not a public key`);
    key.trim();
    key
}

fn introduce(host, peers, settings) {
    host.block("/etc/hosts", "machines", template("hosts.j2", #{ hosts: peers }));
    host.block("~/.ssh/authorized_keys", "ssh_keys", settings.keys.reduce(|lines, key| `${lines}${key}` + "\n", ""));
    let dns = host.file("/etc/systemd/resolved.conf.d/hl.conf", #{
        content: template("resolved.conf.j2", #{ servers: settings.dns }),
    });
    host.service("systemd-resolved", #{ watch: dns });
}
