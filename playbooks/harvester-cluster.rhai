//! A team's own RKE2 cluster on Harvester, built by Rancher, with Harvester as its cloud provider.
import "lib/harvester" as tenant;
import "lib/rke2" as rke2;

let name = param("cluster_name", "guest", "The cluster's name in Rancher", #{
    pattern: "[a-z][a-z0-9-]{0,38}[a-z0-9]",
});
stack(`${name}-cluster`);

let site = tenant::params();
let settings = rke2::params();

let cluster = rke2::cluster(tenant::server(site), site, name, settings);
output("kubeconfig", cluster.kubeconfig);
output("url", cluster.url);
output("cluster_id", cluster.id);
