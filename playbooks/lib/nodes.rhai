//! The VMs of a cluster on one Proxmox node: their names, sizes and addresses.
import "pve" as pve;

/// `vms` and `templates` hold options by name and by ID. `names` begins with the control plane.
/// `addresses` are those that nothing else may take. `serves_nfs` says that `storage` is the control plane's to serve.
fn layout(subnet, storage) {
    let settings = pve::params(subnet);
    let node = param("proxmox_node", "pve", "The Proxmox node that runs the VMs", #{ remember: true });
    let template_id = param("template", 9000, "The ID of their template", #{ min: 100, remember: true });

    let name = param("control_plane", "bumblebee", "The control plane's name", #{ remember: true });
    let number = param("control_plane_host", 32, "Its host number in vm_subnet", #{ min: 1, remember: true });
    let serves_nfs = storage.nfs && storage.server in ["", net::host(subnet, number)];
    let control_plane = #{
        cpus: param("control_plane_cpus", 4, "Its CPUs", #{ min: 2, max: 256, remember: true }),
        memory: param("control_plane_memory", "4G", "Its memory", #{ type: "size", min: "2G", remember: true }),
        disk: param("control_plane_disk", "128G", "Its disk", #{ type: "size", min: "16G", remember: true }),
        holds_data: serves_nfs,
    };
    let workers = param("workers", #{ prime: 33, wheeljack: 34 }, "Host numbers, by name", #{ remember: true });
    let worker = #{
        cpus: param("worker_cpus", 4, "CPUs of a worker", #{ min: 1, max: 256, remember: true }),
        memory: param("worker_memory", "6G", "Its memory", #{ type: "size", min: "1G", remember: true }),
        disk: param("worker_disk", "40G", "Its disk", #{ type: "size", min: "16G", remember: true }),
    };
    require(name !in workers, `${name} cannot be both the control plane and a worker`);

    let numbers = workers;
    numbers[name] = number;
    let layout = #{ names: [name] + workers.keys(), serves_nfs: serves_nfs, addresses: #{}, vms: #{}, templates: #{} };
    layout.templates[`${template_id}`] = settings.template + #{ node: node };
    layout.addresses["the gateway"] = settings.nic.gateway;
    for one in layout.names {
        require(one == one.to_lower(), `Kubernetes takes no node called ${one}: use lower case`);
        require(type_of(numbers[one]) == "i64" && numbers[one] > 0, `workers.${one} must be a host number, such as 33`);
        layout.addresses[one] = net::host(subnet, numbers[one]);
        layout.vms[one] = settings.vm + (if one == name { control_plane } else { worker }) + #{
            node: node,
            template: template_id,
            nics: [pve::nic(settings, numbers[one])],
            cloud_init: #{ packages: ["nfs-common"] },
        };
    }
    layout
}
