//! Packages that are installed, through apt.

use std::collections::HashMap;
use std::fmt::{self, Display};
use std::str::FromStr;
use std::time::Duration;

use hl_engine::{Change, Cx, Diff, Error, Gate, Identity, Record, Removal, Resource, Result, parsed_from_text};
use serde::{Deserialize, Serialize};

use super::{Host, Job};

const LOCK: &str = "apt";
const PATIENCE: Duration = Duration::from_secs(3600);
const STAYS: &str = "packages are never removed";
const LIST: &str = r#"command -v dpkg-query >/dev/null || hl_fail "the host has no apt"
dpkg-query -W -f '${Package}\t${Architecture}\t${db:Status-Abbrev}\t${Version}\t${Provides}\n'"#;

/// A name, with or without a version. A version that ends in `*` stands for all that begin so.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Package {
    name: String,
    version: Option<String>,
}

impl FromStr for Package {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (name, version) = text.split_once('=').map_or((text, None), |(name, version)| (name, Some(version)));
        let made_of = |text: &str, signs: &str| {
            text.starts_with(|c: char| c.is_ascii_alphanumeric())
                && text.chars().all(|c| c.is_ascii_alphanumeric() || signs.contains(c))
        };
        // To apt, a `-` at the end means "remove".
        if made_of(name, "+-.:")
            && !name.ends_with('-')
            && version.is_none_or(|it| made_of(it.trim_end_matches('*'), "+-.:~"))
        {
            return Ok(Self { name: name.to_owned(), version: version.map(str::to_owned) });
        }
        Err(format!("`{text}` is not a package: write NAME or NAME=VERSION, one for each item"))
    }
}

impl Display for Package {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)?;
        self.version.iter().try_for_each(|version| write!(f, "={version}"))
    }
}

parsed_from_text!(Package, "a package");

pub struct Packages {
    pub host: Host,
    pub packages: Vec<Package>,
    pub hold: bool,
    pub recommends: Option<bool>,
}

#[derive(Clone, Debug)]
pub struct Installed {
    version: String,
    held: bool,
}

#[derive(Serialize, Deserialize)]
pub struct PackagesRecord {}

impl Packages {
    /// Without recommended extras.
    pub fn new(host: &Host, packages: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Self> {
        let packages = packages.into_iter().map(|text| text.as_ref().parse().map_err(Error::usage));
        Ok(Self {
            host: host.clone(),
            packages: packages.collect::<Result<_>>()?,
            hold: false,
            recommends: Some(false),
        })
    }

    fn change(&self, package: &Package, installed: &HashMap<String, Installed>) -> Option<Change> {
        let wanted = package.version.as_deref().unwrap_or("installed");
        let Some(found) = installed.get(&package.name) else {
            return Some(Change::new(&package.name, "absent", wanted));
        };
        let fits = |version: &str| {
            version.strip_suffix('*').map_or(found.version == version, |start| found.version.starts_with(start))
        };
        if !package.version.as_deref().is_none_or(fits) {
            return Some(Change::new(&package.name, &found.version, wanted));
        }
        (self.hold && !found.held).then(|| Change::new(&package.name, "not held", "held"))
    }
}

/// Every name that a wholly installed package answers to.
fn parse(listing: &str) -> HashMap<String, Installed> {
    let mut installed = HashMap::new();
    for line in listing.lines() {
        let [name, architecture, status, version, provides] = line.split('\t').collect::<Vec<_>>()[..] else {
            continue;
        };
        if status.get(1..).map(str::trim_end) != Some("i") {
            continue;
        }
        let package = Installed { version: version.to_owned(), held: status.starts_with('h') };
        for provided in provides.split(", ").filter_map(|item| item.split(' ').next()) {
            installed.entry(provided.to_owned()).or_insert_with(|| package.clone());
        }
        installed.insert(format!("{name}:{architecture}"), package.clone());
        installed.insert(name.to_owned(), package);
    }
    installed
}

impl Resource for Packages {
    type State = HashMap<String, Installed>;
    type Record = PackagesRecord;

    fn identity(&self) -> Identity {
        let names = self.packages.iter().map(|package| package.name.as_str()).collect::<Vec<_>>().join(", ");
        self.host.identity::<PackagesRecord>(&names, format!("packages {names}")).stays(STAYS)
    }

    async fn observe(&self, cx: &Cx, _: Option<&PackagesRecord>) -> Result<Self::State> {
        let output = self.host.reach.probe_when_idle(cx, LOCK, Job::shell(LIST).shown_as("")).await?;
        Ok(parse(&output.or_fail("cannot list the packages")?.text()))
    }

    fn diff(&self, installed: &Self::State) -> Result<Diff> {
        if !self.packages.is_empty() && !self.packages.iter().any(|package| installed.contains_key(&package.name)) {
            return Ok(Diff::Create);
        }
        Ok(Diff::of(self.packages.iter().map(|package| self.change(package, installed))))
    }

    async fn apply(&self, cx: &Cx, installed: Self::State) -> Result<Self::State> {
        // A package that is there already is not named, or apt would upgrade it.
        let wanted = self.packages.iter().filter(|package| self.change(package, &installed).is_some());
        let wanted: Vec<String> = wanted
            .map(|package| match (&package.version, installed.get(&package.name)) {
                (None, Some(found)) => format!("{package}={}", found.version),
                _ => package.to_string(),
            })
            .collect();
        let flags = [self.recommends.map(|on| on.to_string()), self.hold.then(|| "hold".to_owned())]
            .map(Option::unwrap_or_default);
        let job = Job::script(include_str!("scripts/apt-install.sh"), flags.iter().chain(&wanted));
        let job =
            job.shown_as(format!("apt-get install {}", wanted.join(" "))).exclusive(LOCK).timeout(PATIENCE).logged();
        cx.progress("installing with apt");
        let output = self.host.reach.run(cx, &job).await?;
        if output.code != 0 && output.error_text().contains("E: Failed to fetch") {
            return Err(output.explain(Error::transient("apt cannot download the packages")));
        }
        output.or_fail("apt cannot install the packages").map(|_| installed)
    }

    fn record(&self, _: &Self::State) -> PackagesRecord {
        PackagesRecord {}
    }

    fn gate(&self, _: &Self::State) -> Option<Gate> {
        Some(Gate::single(format!("apt on {}", self.host.name)))
    }
}

impl Record for PackagesRecord {
    const KIND: &'static str = "host.packages";

    async fn remove(&self, _: &Cx) -> Result<Removal> {
        Ok(Removal::Kept(STAYS.to_owned()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LISTING: &str = "mawk\tamd64\tii \t1.3.4-3\tawk, x (= 1)\nkubelet\tamd64\thi \t1.34.3-1.1\t\n\
                           gone\tamd64\trc \t1\t\nhalf\tamd64\tiU \t1\t\n";

    #[test]
    fn compares_names_versions_and_holds() {
        let update = |name, from, to| Diff::Update(vec![Change::new(name, from, to)]);
        for (wanted, hold, expected) in [
            (&["mawk", "awk", "mawk:amd64", "kubelet=1.34.3-*"][..], false, Diff::Same),
            (&["kubelet=1.34.3-1.1"], true, Diff::Same),
            (&["kubelet=1.34.30-*"], false, update("kubelet", "1.34.3-1.1", "1.34.30-*")),
            (&["mawk"], true, update("mawk", "not held", "held")),
            (&["mawk", "half"], false, update("half", "absent", "installed")),
            (&["gone"], false, Diff::Create),
            (&[], false, Diff::Same),
        ] {
            let packages = Packages { hold, ..Packages::new(&Host::example("a"), wanted).unwrap() };
            assert_eq!(packages.diff(&parse(LISTING)).unwrap(), expected, "{wanted:?}");
        }
    }

    #[test]
    fn nothing_but_a_package_gets_to_apt() {
        for text in ["", "-o", "a b", "vim-", "a=", "a=1;x", "./a.deb", "vim*"] {
            assert!(text.parse::<Package>().is_err(), "{text}");
        }
    }
}
