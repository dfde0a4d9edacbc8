//! Multipass as playbooks see it.

use std::num::NonZeroU16;

use hl_engine::{Cx, Data, Error, Library, Object, Result, Size, Span};
use schemars::JsonSchema;
use serde::Deserialize;

use super::client::Multipass;
use super::declared::{Declared, Sizes, VmRecord, VmState};
use super::guest::Access;
use super::name::VmName;
use super::network::Nic;
use super::user_data::UserData;
use super::vm::{self, Vm};
use crate::host::Host;

const DEFAULT_TIMEOUT: Span = Span::seconds(900);
/// Multipass's own minimums.
const LEAST_MEMORY: Size = Size(128 << 20);
const LEAST_DISK: Size = Size(512 << 20);

pub fn declare(library: &mut Library) {
    library.resource::<VmRecord>();
    library
        .object::<Machine>("A virtual machine.")
        .field("name", "Its name, which is its host name too.", |vm| vm.host.name.clone())
        .field("address", "Its static address if it has one, else the one from Multipass.", |vm| {
            vm.host.address.clone()
        })
        .field("host", "A shell on it, as root.", |vm| vm.host.clone())
        .field("changed", "Whether this run changed it.", |vm| vm.changed);
    library
        .function("multipass::check()", async |cx: Cx| Multipass::connect(&cx).await.map(drop))
        .doc("Fails, and says what to do, unless Multipass is installed and answers.")
        .example("multipass::check();");
    library
        .function("multipass::vm(name, options?)", vm)
        .doc(
            "A VM: launched if it is missing, started if it is off, and stopped for a moment if it has to be resized. \
             Only the sizes that are given are compared.",
        )
        .example(r#"let web = multipass::vm("web", #{ cpus: 2, memory: "2G" }).host;"#);
}

#[derive(Clone)]
struct Machine {
    host: Host,
    changed: bool,
}

impl Object for Machine {
    const NAME: &'static str = "Vm";
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct Options {
    /// For a new VM, the default is 1.
    cpus: Option<NonZeroU16>,
    /// For a new VM, the default is "1G".
    memory: Option<Size>,
    /// It can grow but not shrink. For a new VM, the default is "5G".
    disk: Option<Size>,
    /// As `multipass find` lists it. For a new VM, the default is "24.04".
    image: Option<String>,
    /// Cloud-config for its first boot, as a map or as YAML. The stack's key and mark are added.
    cloud_init: Data,
    /// A second interface with a static address.
    network: Option<Nic>,
    /// False keeps it stopped. Default true.
    running: Option<bool>,
    /// Takes over a VM of this name that the stack did not make. Such a VM is never deleted.
    adopt: bool,
    /// Leaves it when the stack is destroyed.
    keep: bool,
    /// Keeps a prune, replace or rollback from deleting it without `--delete-data`.
    holds_data: bool,
    /// How long to wait for each of its launch, with the image's download, its SSH and its cloud-init. Default 15m.
    timeout: Option<Span>,
}

impl TryFrom<Options> for Declared {
    type Error = Error;

    fn try_from(options: Options) -> Result<Self> {
        let Options { cpus, memory, disk, image, cloud_init, network, running, adopt, keep, holds_data, timeout } =
            options;
        for (option, size, least) in [("memory", memory, LEAST_MEMORY), ("disk", disk, LEAST_DISK)] {
            if size.is_some_and(|size| size < least) {
                return Err(Error::usage(format!("`{option}` must be at least {least}")));
            }
        }
        if let Some(image) = image.as_ref().filter(|image| image.is_empty() || image.starts_with('-')) {
            return Err(Error::usage(format!("`{image}` is not an image")));
        }
        Ok(Self {
            sizes: Sizes { cpus: cpus.map(NonZeroU16::get), memory, disk },
            image,
            nic: network,
            user_data: UserData::new(cloud_init.0)?,
            running: running.unwrap_or(true),
            adopt,
            keep,
            holds_data,
            timeout: timeout.unwrap_or(DEFAULT_TIMEOUT).0,
        })
    }
}

async fn vm(cx: Cx, name: VmName, options: Option<Options>) -> Result<Machine> {
    let declared = Declared::try_from(options.unwrap_or_default())?;
    let vm = Vm { multipass: Multipass::connect(&cx).await?, mark: cx.mark()?, name, declared };
    let key = vm::key(&vm.name);
    let before: Option<VmRecord> = cx.recorded(&key)?;
    let converged = cx.converge(&vm).await?;

    let access = converged.state.as_ref().and_then(VmState::access).cloned();
    if let (Some(before), Some(access)) = (&before, &access) {
        warn_of_surprises(&cx, &vm, before, access);
    }
    let access = access.unwrap_or_else(|| Access { address: cx.unknown(), host_key: String::new(), adopted: false });
    let address = vm.declared.nic.as_ref().map_or_else(|| access.address.clone(), |nic| nic.address().to_string());
    let host = Host::new(vm.name.to_string(), address, key, access.reach());

    let mut changed = converged.changed;
    if let Some(nic) = vm.declared.nic.as_ref().filter(|_| vm.declared.running) {
        changed |= nic.configure(&cx, &host).await?;
    }
    Ok(Machine { host, changed })
}

fn warn_of_surprises(cx: &Cx, vm: &Vm, before: &VmRecord, now: &Access) {
    let name = &vm.name;
    let Some(then) = before.access.as_ref().filter(|then| then.host_key == now.host_key) else { return };
    if then.address != now.address && vm.declared.nic.is_none() {
        cx.warn(format!("the address of {name} has changed from {} to {}", then.address, now.address));
    }
    if before.launched.as_ref().is_some_and(|launched| launched.user_data != vm.declared.user_data.digest()) {
        cx.warn(format!("{name} was launched with another `cloud_init`; only --replace {name} would apply this one"));
    }
}
