//! PostgreSQL on three Harvester VMs, with streaming replication and automatic failover.
import "lib/harvester" as tenant;
import "lib/patroni" as patroni;

let name = param("db_cluster", "postgres", "Starts the name of each VM and disk", #{ pattern: "[a-z][a-z0-9-]{0,40}" });
stack(`${name}-ha`);

let site = tenant::params();
let machine = #{
    image: site.image,
    network: site.network,
    user: site.user,
    spread: name,
    cpus: param("cpus", 2, "CPUs of a VM", #{ min: 1, max: 256, remember: true }),
    memory: param("memory", "8Gi", "Its memory", #{ type: "size", min: "1Gi", remember: true }),
    disk: param("disk", "20Gi", "Its system disk", #{ type: "size", min: "5Gi", remember: true }),
};
let storage = #{
    size: param("storage", "50Gi", "Its data disk", #{ type: "size", min: "5Gi", remember: true }),
    keep: param("keep_data", true, "Keep the data disks and the passwords after destroy", #{ remember: true }),
};
let addresses = param("db_addresses", [], "Three static addresses, as 10.0.0.5/24; else DHCP", #{ remember: true });
let routing = #{
    gateway: param("db_gateway", "", "The gateway for static addresses", #{ remember: true }),
    dns: param("db_dns", [], "The DNS servers for static addresses", #{ remember: true }),
};
require(addresses.len() in [0, 3], `db_addresses needs three addresses, not ${addresses.len()}`);
require(addresses.is_empty() || routing.gateway != "", "db_addresses needs db_gateway");
let settings = patroni::params();

let hci = tenant::connect(site);
let hosts = step("Virtual machines", || parallel(0..3, |i| {
    let data = hci.volume(`${name}-${i}-data`, storage);
    let mount = template("patroni/data-disk.yaml.j2", #{ device: data.device, path: patroni::DATA });
    let network = if addresses.is_empty() { #{} } else { routing + #{ address: addresses[i] } };
    let host = hci.vm(`${name}-${i}`, machine + network + #{ volumes: [data], cloud_init: mount }).host;
    patroni::require_disk(host);
    host
}));

output("connection", patroni::serve(hosts, settings));
