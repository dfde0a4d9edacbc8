//! The variables of a fleet of VMs on Proxmox.
import "pve" as pve;

/// What `pve::params` gives, with `members`, each a `#{ name, index, node, options }`, and `template_ids` by node.
fn params(environment) {
    let vms = param("vms", #{
        "k8s-1": #{ index: 1, node: "lloyd" },
        "k8s-2": #{ index: 2, node: "holly" },
        "k8s-3": #{ index: 3, node: "mable" },
    }, "By name, each VM's index and node, and any option of its own", #{ remember: true });
    let template_ids = param("templates", #{ lloyd: 9101, holly: 9102, mable: 9103 }, "Template IDs, by node", #{
        remember: true,
    });
    let offsets = param("host_offsets", #{ dev: 50, prod: 100, staging: 150 }, "With an index, gives a host number", #{
        remember: true,
    });
    require(type_of(offsets.get(environment)) == "i64", `host_offsets has no number for ${environment}`);
    let more_nics = param("more_nics", [], "Further NICs of every VM, as for Proxmox.vm", #{ remember: true });
    require(more_nics.all(|nic| type_of(nic) == "map"), `more_nics takes maps, such as { bridge = "vmbr1" }`);

    let subnet = param("vm_subnet", "192.168.30.0/24", "The VMs' network, or nothing for DHCP", #{
        pattern: `((\d{1,3}\.){3}\d{1,3}/\d\d?)?`,
        remember: true,
    });
    let settings = pve::params(subnet);
    settings.vm += #{
        cpus: param("vm_cpus", 2, "CPUs of a VM", #{ min: 1, max: 256, remember: true }),
        memory: param("vm_memory", "4G", "Its memory", #{ type: "size", min: "512M", remember: true }),
        disk: param("vm_disk", "32G", "Its disk", #{ type: "size", min: "4G", remember: true }),
        wait: param("wait_for", "address", "What ends the wait for it", #{
            choices: ["ssh", "address", "none"],
            remember: true,
        }),
    };
    let names = vms.keys();
    settings + #{
        members: names.map(|name| member(name, vms[name], template_ids)),
        template_ids: template_ids,
        host_offset: offsets[environment],
        more_nics: more_nics,
    }
}

private fn member(name, options, template_ids) {
    require(type_of(options) == "map" && type_of(options.get("node")) == "string", `vms.${name} needs a node`);
    let node = options.node;
    require(type_of(template_ids.get(node)) == "i64", `templates has no ID for ${node}, the node of ${name}`);
    let index = options.remove("index");
    // Further on, the addresses would be the next environment's.
    require(type_of(index) == "i64" && index in 1..50, `vms.${name} needs an index from 1 to 49`);
    #{ name: name, index: index, node: node, options: options }
}
