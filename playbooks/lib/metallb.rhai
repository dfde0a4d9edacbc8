//! MetalLB, which gives LoadBalancer Services addresses on the nodes' own network.
import "mirror" as mirror;
import "workload" as workload;

/// `subnet` is the nodes' network, or "" if that is not known. The pool is "" if MetalLB is switched off.
fn params(subnet) {
    let wanted = param("metallb", true, "Install MetalLB", #{ remember: true });
    let pool = param("metallb_pool", "", "Its addresses, as FIRST-LAST. Default: hosts 35 to 45 of vm_subnet", #{
        pattern: `((\d{1,3}\.){3}\d{1,3}-(\d{1,3}\.){3}\d{1,3})?`,
        remember: true,
    });
    let chart = mirror::chart("https://metallb.github.io/metallb", "metallb",
        param("metallb_version", "0.16.1", "The version of MetalLB's chart", #{ remember: true }));
    if !wanted { return #{ pool: "" }; }

    if pool == "" {
        require(subnet != "", "set metallb_pool to free addresses on the nodes' network, or metallb=false");
        pool = `${net::host(subnet, 35)}-${net::host(subnet, 45)}`;
    }
    let addresses = net::range(pool);
    if subnet != "" && !addresses.all(|one| net::contains(subnet, one)) {
        warn(`metallb_pool ${pool} is not inside ${subnet}, so only a route to the nodes will reach it`);
    }
    #{ pool: pool, addresses: addresses, chart: chart }
}

/// The address for the variable `name`: the one that was given, else the pool's at `index`, else "".
fn address(settings, name, given, index) {
    if settings.pool == "" { return given; }
    if given == "" {
        require(index < settings.addresses.len(), `metallb_pool ${settings.pool} has no address left for ${name}`);
        return settings.addresses[index];
    }
    require(given in settings.addresses, `${name} ${given} is outside metallb_pool ${settings.pool}`);
    given
}

/// Refuses a pool that would answer for one of these machines, which are addresses by name.
fn keep_clear_of(settings, machines) {
    if settings.pool == "" { return; }
    for name in machines.keys() {
        require(machines[name] !in settings.addresses, `metallb_pool ${settings.pool} holds the address of ${name}`);
    }
}

fn install(cluster, settings) {
    if settings.pool == "" { return; }
    let namespace = workload::privileged_namespace(cluster, "metallb-system");
    let values = template("charts/metallb.yaml.j2", #{ version: settings.chart.version });
    helm::release(cluster, "metallb", settings.chart + #{ namespace: namespace, values: values });
    cluster.apply(template("apps/address-pool.yaml.j2", #{ pool: settings.pool }), #{ namespace: namespace });
}
