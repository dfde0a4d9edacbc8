//! `facts`, `sysctl`, `kernel_module`, `mount` and `reboot`.

use std::sync::Arc;

use hl_engine::{Cx, Error, Handle, Library, Object, Result, Span, known};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Applied, KeepOptions, Word};
use crate::host::facts::Facts;
use crate::host::mount::{FstabEntry, Mount, MountRecord};
use crate::host::settings::{KernelModule, ModuleName, SettingRecord, Sysctl, SysctlName};
use crate::host::{File, Host, Route};

const REBOOT_TIMEOUT: Span = Span::seconds(600);

pub fn declare(library: &mut Library) {
    library.resource::<SettingRecord<Sysctl>>();
    library.resource::<SettingRecord<KernelModule>>();
    library.resource::<MountRecord>();
    library
        .object::<Told>("What a host says about itself. Text that it does not tell is empty.")
        .field("hostname", "As `uname -n` prints it.", |it| it.facts.hostname.clone())
        .field("os", "Such as \"debian\", \"ubuntu\", \"rocky\" or \"alpine\".", |it| it.facts.os.clone())
        .field("os_family", "\"debian\", \"redhat\", \"alpine\", \"arch\", \"suse\", or else the `os`.", |it| {
            it.facts.os_family.clone()
        })
        .field("os_version", "Such as \"12\" or \"24.04\".", |it| it.facts.os_version.clone())
        .field("os_codename", "Such as \"bookworm\".", |it| it.facts.os_codename.clone())
        .field("kernel", "The running release.", |it| it.facts.kernel.clone())
        .field("machine", "As `uname -m` prints it: \"x86_64\", \"aarch64\".", |it| it.facts.machine.clone())
        .field("arch", "As most downloads name it: \"amd64\", \"arm64\".", |it| it.facts.arch.clone())
        .field("package_manager", "\"apt\", \"dnf\" or \"apk\".", |it| it.facts.package_manager.clone())
        .field("init", "\"systemd\" or \"openrc\".", |it| it.facts.init.clone())
        .late_field("cpus", "How many it may use.", |it| it.value(|facts| facts.cpus))
        .late_field("memory_mb", "Its memory, in MiB.", |it| it.value(|facts| facts.memory_mb))
        .late_field("addresses", "Those of global scope, IPv4 first.", |it| it.value(|facts| facts.addresses.clone()))
        .late_field("needs_reboot", "Whether an upgrade waits for one.", |it| it.value(|facts| facts.needs_reboot));
    library
        .function("Host.facts()", facts)
        .doc("Asks the host about itself, in one round trip, each time that it is called.")
        .example(r#"if localhost().facts().os_family == "debian" { print("apt it is"); }"#);
    library
        .function("Host.sysctl(name, value, options?)", sysctl)
        .doc("A kernel parameter, now and at each boot. After `destroy` the value lasts until the next boot.")
        .example(r#"localhost(#{ sudo: true }).sysctl("vm.swappiness", 10);"#);
    library
        .function("Host.kernel_module(name, options?)", kernel_module)
        .doc("A kernel module, loaded now and at each boot. It is never unloaded.")
        .example(r#"localhost(#{ sudo: true }).kernel_module("br_netfilter");"#);
    library
        .function("Host.mount(path, options)", mount)
        .doc(
            "A file system that is mounted, and then entered in /etc/fstab. It never formats a device. `destroy` \
             unmounts it, unless it is in use.",
        )
        .example(
            r#"localhost(#{ sudo: true }).mount("/data", #{ source: "LABEL=data", type: "ext4", options: "nofail" });"#,
        );
    library
        .function("Host.reboot(options?)", reboot)
        .doc("An action that restarts the host, and waits until it has booted anew and systemd has started everything.")
        .example(r#"ssh::host("nas.lan", #{ sudo: true }).reboot(#{ if_needed: true });"#);
}

/// In a plan that cannot reach the host, a token stands for each text.
#[derive(Clone)]
struct Told {
    facts: Arc<Facts>,
    is_known: bool,
}

impl Told {
    fn value<T>(&self, get: fn(&Facts) -> T) -> Option<T> {
        self.is_known.then(|| get(&self.facts))
    }
}

impl Object for Told {
    const NAME: &'static str = "Facts";
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct ModuleOptions {
    /// Such as "zfs_arc_max=1073741824". A module that is loaded already gets them at the next boot.
    options: Option<String>,
    /// Leaves it when the stack is destroyed.
    keep: bool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct MountOptions {
    /// A device, `UUID=...`, `LABEL=...`, a share such as "nas:/srv", or a directory to bind.
    source: String,
    /// Such as "ext4", "nfs" or "tmpfs". Default "auto".
    #[serde(rename = "type")]
    kind: Option<String>,
    /// As in fstab. With `noauto` or `x-systemd.automount` it is only entered there. Default "defaults".
    options: Option<String>,
    /// Leaves it when the stack is destroyed.
    #[serde(default)]
    keep: bool,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct RebootOptions {
    /// Only if the facts say `needs_reboot`.
    if_needed: bool,
    /// How long to wait for it. Default 10m.
    timeout: Option<Span>,
}

async fn facts(cx: Cx, Handle(host): Handle<Host>) -> Result<Told> {
    let facts = Facts::of(&cx, &host).await?;
    Ok(Told { is_known: facts.is_some(), facts: Arc::new(facts.unwrap_or_else(|| Facts::unknown(&cx))) })
}

async fn sysctl(
    cx: Cx,
    Handle(host): Handle<Host>,
    name: SysctlName,
    value: Word,
    options: Option<KeepOptions>,
) -> Result<Applied> {
    Applied::of_setting(&cx, Sysctl::setting(&host, name, &value.text())?, options.unwrap_or_default().keep).await
}

async fn kernel_module(
    cx: Cx,
    Handle(host): Handle<Host>,
    name: ModuleName,
    options: Option<ModuleOptions>,
) -> Result<Applied> {
    let ModuleOptions { options, keep } = options.unwrap_or_default();
    let mut changed = false;
    if let Some(options) = options {
        let line = format!("options {} {}\n", name.0, options.split_whitespace().collect::<Vec<_>>().join(" "));
        let file = File::new(&host, format!("/etc/modprobe.d/hl-{}.conf", name.0), line);
        changed = cx.converge(&File { keep, ..file }).await?.changed;
    }
    let module = Applied::of_setting(&cx, KernelModule::setting(&host, name), keep).await?;
    Ok(Applied { changed: changed || module.changed, ..module })
}

async fn mount(cx: Cx, Handle(host): Handle<Host>, path: String, options: MountOptions) -> Result<Applied> {
    let MountOptions { source, kind, options, keep } = options;
    let point = host.path(&cx, &path)?;
    if known(&path) && (!path.starts_with('/') || point == "/" || point.split('/').any(|part| part == "..")) {
        return Err(Error::usage(format!("`{path}` is not the absolute path of a directory below /")));
    }
    let (kind, options) = (kind.unwrap_or_else(|| "auto".to_owned()), options.unwrap_or_else(|| "defaults".to_owned()));
    if options.split(',').any(|option| option.starts_with("password=") || option.starts_with("pass=")) {
        return Err(Error::usage("everyone can read a password in /etc/fstab")
            .hint("put it in a file of mode 0600, and name that with `credentials=`"));
    }
    if [&kind, &options].iter().any(|word| word.is_empty() || word.contains(char::is_whitespace)) {
        return Err(Error::usage("`type` and `options` are one word each, with commas between the options"));
    }
    if source.is_empty() || source.starts_with(['-', '#']) || kind == "swap" {
        return Err(Error::usage(format!("`{source}` is not a file system that can be mounted")));
    }
    let mount = Mount { host: host.clone(), entry: FstabEntry { source, point, kind, options }, keep };
    // Without its path: a service that watched that would restart whenever it had written its own data.
    Applied::of(&cx, &host, None, &mount).await
}

async fn reboot(cx: Cx, Handle(host): Handle<Host>, options: Option<RebootOptions>) -> Result<Applied> {
    let RebootOptions { if_needed, timeout } = options.unwrap_or_default();
    if matches!(host.reach.route, Route::Local(_)) {
        return Err(Error::usage("hl cannot wait for the machine that it runs on to reboot"));
    }
    let is_due = !if_needed || Facts::of(&cx, &host).await?.is_none_or(|facts| facts.needs_reboot);
    if is_due {
        let timeout = timeout.unwrap_or(REBOOT_TIMEOUT).0;
        cx.act(host.label("reboot"), async |cx| crate::host::reboot::reboot(cx, &host, timeout).await).await?;
    }
    Ok(Applied::new(&host, None, is_due))
}
