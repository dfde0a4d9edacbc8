//! The cloud-init data of one VM. Proxmox's own cannot install a package, and a shared snippet loses the host name.

use hl_engine::{Result, yaml};
use serde_json::{Map, Value, json};

use super::declared::Declared;
use super::nic::Nic;
use crate::digest::digest;
use crate::guest::{CloudConfig, HostKey};
use crate::proxmox::names::Mac;

const DIGEST_LENGTH: usize = 16;

/// What the stack puts into each machine that it makes.
#[derive(Default)]
pub struct Keys {
    pub stack: String,
    pub host: HostKey,
}

pub struct Seed {
    /// Names its files, and is cloud-init's instance id: another seed makes the next boot a first one.
    pub name: String,
    user_data: CloudConfig,
    host_name: String,
    network: Value,
}

impl Seed {
    /// `macs` are those of the VM's interfaces, and `prefix` is the stack's.
    pub fn new(declared: &Declared, given: &CloudConfig, keys: &Keys, prefix: &str, macs: &[Mac]) -> Self {
        let (options, host_name) = (&declared.options, declared.name.to_string());
        let only_dhcp = [Nic::default()];
        let nics = || options.nics.as_deref().unwrap_or(&only_dhcp).iter().zip(macs);
        let entry = |(index, (nic, mac)): (usize, (&Nic, &Mac))| {
            (format!("eth{index}"), nic.netplan(index, *mac, &options.dns, &options.search))
        };
        let network = json!({ "version": 2, "ethernets": nics().enumerate().map(entry).collect::<Map<_, _>>() });

        // Of what was declared and not of the files, so that a newer `hl` does not make every VM boot anew. The
        // private key keeps a password in the data from being guessed by the name.
        let nics =
            nics().map(|(nic, mac)| json!([mac.to_string(), nic.addressing().to_string(), nic.gateway, nic.mtu]));
        let inputs = json!([
            [keys.host.private, given.digest(), declared.user()],
            [declared.public_keys, options.agent.unwrap_or(true), options.dns, options.search],
            nics.collect::<Vec<_>>(),
        ]);
        let name = format!("{prefix}{host_name}-{}", &digest(inputs.to_string())[..DIGEST_LENGTH]);

        let mut user_data = (given.clone().with_host_key(&keys.host))
            .or("hostname", host_name.as_str())
            .or("manage_etc_hosts", "localhost")
            .or("user", json!({ "name": declared.user() }));
        for key in declared.public_keys.iter().rev().chain([&keys.stack]) {
            user_data = user_data.prepend("ssh_authorized_keys", key.as_str());
        }
        let user_data = if options.agent == Some(false) { user_data } else { user_data.with_agent() };
        Self { name, user_data, host_name, network }
    }

    /// By the names that cloud-init looks for.
    pub fn files(&self) -> Result<[(&'static str, String); 3]> {
        Ok([
            ("user-data", self.user_data.render()?),
            ("meta-data", yaml::print(&json!({ "instance-id": self.name, "local-hostname": self.host_name }))?),
            // JSON is YAML too, and always quotes a MAC, which YAML 1.1 could take for a number in base 60.
            ("network-config", format!("{:#}\n", self.network)),
        ])
    }

    /// Whether this is the name of a file of any seed that the stack has made for `guest`.
    pub fn is_file_of(file: &str, prefix: &str, guest: &str) -> bool {
        let rest = file.strip_prefix(&format!("{prefix}{guest}-")).and_then(|rest| rest.split_once('.'));
        rest.is_some_and(|(digest, ending)| {
            digest.len() == DIGEST_LENGTH && digest.bytes().all(|byte| byte.is_ascii_hexdigit()) && ending == "iso"
        })
    }
}

#[cfg(test)]
mod tests {
    use super::super::examples::declared;
    use super::*;

    fn seed(options: Value) -> Seed {
        let declared = declared(options);
        let given = declared.cloud_config.clone().unwrap();
        Seed::new(&declared, &given, &Keys::default(), "hl-1-", &[Mac([0x52, 0x54, 0, 0x12, 0x34, 0x56])])
    }

    #[test]
    fn its_name_changes_only_with_what_the_guest_would_see() {
        let with_nic = |nic: Value| seed(json!({ "nics": [nic] })).name;
        assert_eq!(seed(json!({})).name, seed(json!({ "cpus": 4, "agent": true, "user": "ubuntu" })).name);
        assert_eq!(seed(json!({})).name, with_nic(json!({ "vlan": 30, "address": "dhcp" })));
        assert_ne!(with_nic(json!({})), with_nic(json!({ "address": "10.0.0.5/24" })));
        assert_ne!(seed(json!({})).name, seed(json!({ "cloud_init": { "packages": ["vim"] } })).name);
    }

    #[test]
    fn a_mac_of_digits_alone_is_quoted() {
        let [.., (_, network)] = seed(json!({})).files().unwrap();
        assert!(network.contains("\"52:54:00:12:34:56\""), "{network}");
    }

    #[test]
    fn a_guests_files_are_told_from_those_of_one_with_a_longer_name() {
        let file = format!("{}.iso", seed(json!({})).name);
        assert!(Seed::is_file_of(&file, "hl-1-", "web"));
        assert!(!Seed::is_file_of(&file.replace("web", "web-1"), "hl-1-", "web"));
        assert!(!Seed::is_file_of(&file, "hl-2-", "web"));
    }
}
