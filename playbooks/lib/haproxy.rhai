//! HAProxy as a TCP load balancer.

/// Each route is `#{ port, to: hosts }`, perhaps with `to_port`, and with `https_check`, a path that must answer 200.
fn balance(host, routes) {
    host.packages(["haproxy", "curl"]);
    let config = host.file("/etc/haproxy/haproxy.cfg", #{
        content: template("haproxy.cfg.j2", #{ routes: routes }),
        validate: "haproxy -c -f %s",
    });
    host.service("haproxy", #{ watch: config, reload: true });
}
