//! Registers a Harvester with Rancher, ready for guest clusters. Each Harvester has a stack of its own.
import "lib/rancher" as management;

let name = param("harvester", "harvester", "The Harvester's name in Rancher", #{
    pattern: "[a-z]([a-z0-9-]{0,38}[a-z0-9])?",
});
stack(`${name}-register`);

let hci = harvester::connect(#{
    kubeconfig: param("harvester_kubeconfig", (), "The path of Harvester's own kubeconfig", #{
        type: "path",
        remember: true,
    }),
    context: param("harvester_context", "", "Its context, if not the current one", #{ remember: true }),
});
let extension = param("extension_version", "1.7.1", "The version of Harvester's UI extension", #{ remember: true });
let options = #{
    take_over: param("take_over", false, "Register it even if it is registered elsewhere"),
    timeout: param("patience", "15m", "How long any one wait may take", #{ type: "duration" }),
    steady: param("steady", "15s", "How long a new cluster has to stay active", #{ type: "duration" }),
};
let server = management::connect(management::params(), || secret("rancher_token"));

let host = step("Preflight", || hci.check_registration(server, name, options));

// Every Harvester of this Rancher relies on these, so they stay until the last one has left.
let common = #{ shared_by: "harvester" };
step("Feature flags", || {
    server.feature("harvester", true, common);
    server.feature("harvester-baremetal-container-workload", true, common);
});
step("UI extension", || {
    let repository = server.repository("harvester", common + #{
        git: "https://github.com/harvester/harvester-ui-extension",
        branch: "gh-pages",
        timeout: options.timeout,
    });
    server.app("harvester", common + #{
        repository: repository.id,
        version: extension,
        namespace: "cattle-ui-plugin-system",
        timeout: options.timeout,
    });
});

if server.address != "" { step("DNS", || hci.dns_entry(host, server.address)); }
let cluster = step("Registration", || hci.register(server, name, options));
let credential = step("Cloud credential", || server.cloud_credential(name, #{ harvester: cluster.id }));

output("cluster_id", cluster.id);
output("cloud_credential", credential.id);
output("url", cluster.url);
