//! A team's namespace on a Harvester, reached through Rancher with the team's own token.
import "rancher" as management;

/// Which Harvester, and the `namespace`, `image`, `network` and `user` of the team's VMs.
fn params() {
    #{
        rancher: management::params(),
        harvester: param("harvester", "harvester", "The Harvester's name in Rancher", #{ remember: true }),
        namespace: param("harvester_namespace", (), "The team's namespace on it", #{ remember: true }),
        image: param("harvester_image", (), "The VMs' image, as NAME or NAMESPACE/NAME", #{ remember: true }),
        network: param("harvester_network", (), "Their network, as NAME or NAMESPACE/NAME", #{ remember: true }),
        user: param("harvester_user", "ubuntu", "The image's login", #{ remember: true }),
    }
}

/// The Rancher, as the owner of the secret `team_token`.
fn server(site) {
    management::connect(site.rancher, || secret("team_token"))
}

/// The Harvester, with the team's namespace as the place where things are made.
fn connect(site) {
    server(site).harvester(site.harvester, #{ namespace: site.namespace })
}
