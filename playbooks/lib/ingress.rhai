//! An ingress controller, and routes through it.
import "mirror" as mirror;

/// The controller's NodePorts, where it has no address of its own.
export const HTTP_PORT = 30080;
export const HTTPS_PORT = 30443;

fn params() {
    #{
        ingress: param("ingress", "traefik", "The ingress controller", #{
            choices: ["traefik", "nginx", "none"],
            remember: true,
        }),
        domain: param("domain", "", "The applications' domain, if not ADDRESS.nip.io", #{
            pattern: "([a-z0-9]([a-z0-9.-]*[a-z0-9])?)?",
            remember: true,
        }),
    }
}

fn charts() {
    #{
        traefik: mirror::chart("https://traefik.github.io/charts", "traefik",
            param("traefik_version", "41.3.0", "The version of Traefik's chart", #{ remember: true })),
        "ingress-nginx": mirror::chart("https://kubernetes.github.io/ingress-nginx", "ingress-nginx",
            param("ingress_nginx_version", "4.15.1", "The version of ingress-nginx's chart", #{ remember: true })),
    }
}

/// The controller is a LoadBalancer at `address`, or on the NodePorts if that is "".
fn install(cluster, settings, address) {
    if settings.ingress == "none" { return; }
    let name = if settings.ingress == "nginx" { "ingress-nginx" } else { "traefik" };
    if name == "ingress-nginx" { warn("ingress-nginx has had no security fixes since March 2026"); }
    let chart = settings.charts[name];
    helm::release(cluster, name, chart + #{ namespace: name, values: template(`charts/${name}.yaml.j2`, #{
        version: chart.version,
        class: settings.ingress,
        replicas: 2,
        address: address,
        http_port: global::HTTP_PORT,
        https_port: global::HTTPS_PORT,
    }) });
}

/// The way in for a browser, which goes to `address` and `port`. `from` is the host that tries each route, if any.
fn entrance_at(settings, address, port, from) {
    #{
        class: settings.ingress,
        domain: if settings.domain == "" { `${address}.nip.io` } else { settings.domain },
        address: address,
        port: if port == 80 { "" } else { `:${port}` },
        from: from,
    }
}

fn url(entrance, subdomain) {
    `http://${subdomain}.${entrance.domain}${entrance.port}`
}

/// Routes to each `#{ name, namespace, service, port }`, and returns their URLs by name.
/// A site may have a `subdomain` other than its name, and a `health` path to ask for.
fn publish(cluster, entrance, sites) {
    if entrance.class == "none" { return #{}; }
    let urls = #{};
    let routed = parallel(sites, |site| route(cluster, entrance, #{ subdomain: site.name, health: "" } + site));
    for (site, i) in sites { urls[site.name] = routed[i]; }
    urls
}

/// Asks the way a browser would, since a chart can be ready before the pods that its operator makes.
private fn route(cluster, entrance, site) {
    let host = `${site.subdomain}.${entrance.domain}`;
    cluster.apply(template("ingress.yaml.j2", site + #{ host: host, class: entrance.class }));
    let link = url(entrance, site.subdomain);
    if entrance.from == () { return link; }

    let target = `${entrance.address}${entrance.port}${site.health}`;
    wait_until(link, #{ timeout: "10m", every: "1s" }, || {
        let answer = entrance.from.query(["curl", "-fsS", "-m", 5, "--noproxy", "*", "-H", `Host: ${host}`, target]);
        // One that asks for a login is up.
        if answer.code != 0 && "error: 401" !in answer.stderr { throw answer.stderr; }
        true
    });
    link
}
