//! VMs across the nodes of a Proxmox cluster, with IDs, MACs and addresses that follow from their environment.
import "lib/fleet" as fleet;
import "lib/pve" as pve;

let environment = param("environment", "staging", "Each is a stack", #{ choices: ["dev", "staging", "prod"] });
stack(`proxmox-fleet-${environment}`);
let settings = fleet::params(environment);
let server = pve::connect();

let templates = #{};
let vms = #{};
for member in settings.members {
    let template_id = settings.template_ids[member.node];
    // The environments share their templates, so destroying one must leave them.
    templates[`${template_id}`] = settings.template + #{ node: member.node, keep: true };

    let nics = [pve::nic(settings, settings.host_offset + member.index)] + settings.more_nics;
    vms[member.name] = settings.vm + #{
        id: proxmox::id(environment, 100 + member.index),
        template: template_id,
        tags: [environment],
        nics: nics.map(|nic, i| nic + #{
            mac: proxmox::mac(#{ environment: environment, vlan: nic.get("vlan"), host: member.index, nic: i + 1 }),
        }),
    } + member.options;
}

step("Preflight", || server.preflight(#{ vms: vms, templates: templates }));
step("Templates", || pve::templates(server, templates));
let made = step("Virtual machines", || parallel(vms.keys(), |name| server.vm(name, vms[name])));
output("vms", pve::describe(made));
