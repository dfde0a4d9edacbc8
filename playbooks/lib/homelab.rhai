//! What a home lab runs on its cluster: addresses, storage, metrics and logs, applications, backups and routes.
import "applications" as applications;
import "backups" as backups;
import "ingress" as ingress;
import "metallb" as metallb;
import "observability" as observability;
import "storage" as storage;

/// `subnet` is the nodes' network, or "" if that is not known.
fn params(subnet) {
    let balancer = metallb::params(subnet);
    let site = #{
        balancer: balancer,
        storage: storage::params(),
        watch: observability::params(),
        apps: applications::params(),
        backups: backups::params(),
        routes: ingress::params() + #{ charts: ingress::charts() },
        try_routes: param("try_routes", true, "Wait for each application to answer", #{ remember: true }),
        timezone: param("timezone", "Etc/UTC", "For the backups' hours and the applications", #{
            pattern: `[A-Z][\w+-]*(/[\w+-]+)*`,
            remember: true,
        }),
        ingress_ip: param("ingress_ip", "", "The ingress controller's address. Default: the pool's first", #{
            pattern: `((\d{1,3}\.){3}\d{1,3})?`,
            remember: true,
        }),
        syslog_ip: param("syslog_ip", "", "The address that takes syslog. Default: the pool's second", #{
            pattern: `((\d{1,3}\.){3}\d{1,3})?`,
            remember: true,
        }),
    };
    metallb::keep_clear_of(balancer, #{ "the NFS server": site.storage.server });
    if site.routes.ingress != "none" { site.ingress_ip = metallb::address(balancer, "ingress_ip", site.ingress_ip, 0); }
    if site.watch.syslog {
        site.syslog_ip = metallb::address(balancer, "syslog_ip", site.syslog_ip, 1);
        require(site.syslog_ip == "" || site.syslog_ip != site.ingress_ip, "syslog_ip and ingress_ip must differ");
    }
    require(site.storage.nfs || !site.backups.wanted, "backups read the NFS share: with nfs=false, set backups=false");
    require(site.storage.class != "" || !(site.apps.mylar || site.apps.n8n),
        "Mylar and n8n need volumes: with nfs=false, set storage_class, or mylar=false and n8n=false");
    if site.try_routes && site.routes.ingress != "none" {
        require(localhost().query("command -v curl").code == 0, "install curl, or set try_routes=false");
    }
    site
}

/// Returns, by name, the applications' URLs and the addresses that were given out.
/// `site.node` may be the address of a node, for use without a load balancer.
fn install(cluster, site) {
    let from = if site.try_routes { localhost() };
    let entrance = if site.ingress_ip == "" && site.routes.ingress != "none" {
        ingress::entrance_at(site.routes, site.get("node") ?? any_node(cluster), ingress::HTTP_PORT, from)
    } else {
        ingress::entrance_at(site.routes, site.ingress_ip, 80, from)
    };
    let class = site.storage.class;

    step("Addresses and storage", || parallel(["addresses", "storage"], |part| switch part {
        "addresses" => metallb::install(cluster, site.balancer),
        "storage" => storage::install(cluster, site.storage),
    }));
    let groups = step("Applications", || parallel(["ingress", "watch", "apps"], |part| switch part {
        "ingress" => { ingress::install(cluster, site.routes, site.ingress_ip); [] }
        "watch" => observability::install(cluster, site.watch, class, site.syslog_ip),
        "apps" => applications::install(cluster, site.apps, class, entrance, site.timezone),
    }));
    if site.backups.wanted {
        step("Backups", || backups::install(cluster, site.backups, site.storage, site.timezone, site.watch.prometheus));
    }
    let urls = step("Routes", || ingress::publish(cluster, entrance, groups.reduce(|sites, group| sites + group, [])));
    if site.routes.ingress != "none" { urls.ingress = entrance.address; }
    if site.watch.syslog && site.syslog_ip != "" { urls.syslog = site.syslog_ip; }
    urls
}

private fn any_node(cluster) {
    let nodes = cluster.get("nodes");
    require(!nodes.is_empty(), "the cluster has no node to reach the applications by: set ingress_ip");
    nodes[0].status.addresses.find(|one| one.type == "InternalIP").address
}
