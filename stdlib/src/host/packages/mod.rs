//! Packages that are installed, through apt, dnf or apk.

mod absent;
mod listing;
mod name;
mod repository;

pub use absent::AbsentPackages;
use hl_engine::{Change, Cx, Diff, Error, Gate, Identity, Record, Removal, Resource, Result};
use listing::Listing;
pub use name::Package;
pub use repository::{AptRepository, SigningKey};
use serde::{Deserialize, Serialize};

use super::Host;

const STAYS: &str = "packages are removed only by `absent_packages`";

pub struct Packages {
    pub host: Host,
    pub packages: Vec<Package>,
    pub hold: bool,
    pub recommends: Option<bool>,
}

#[derive(Serialize, Deserialize)]
pub struct PackagesRecord {}

fn names(packages: &[Package]) -> String {
    packages.iter().map(|package| package.name.as_str()).collect::<Vec<_>>().join(", ")
}

fn gate(host: &Host) -> Option<Gate> {
    Some(Gate::single(format!("the packages of {}", host.name)))
}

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

    fn change(&self, package: &Package, listing: &Listing) -> Option<Change> {
        let wanted = package.version.as_deref().unwrap_or("installed");
        match (listing.satisfying(package), listing.providing(&package.name).first()) {
            (Some(found), _) => (self.hold && !found.held).then(|| Change::new(&package.name, "not held", "held")),
            (None, Some(found)) => Some(Change::new(&package.name, &found.version, wanted)),
            (None, None) => Some(Change::new(&package.name, "absent", wanted)),
        }
    }
}

impl Resource for Packages {
    type State = Listing;
    type Record = PackagesRecord;

    fn identity(&self) -> Identity {
        let names = names(&self.packages);
        self.host.identity::<PackagesRecord>(&names, format!("packages {names}")).stays(STAYS)
    }

    async fn observe(&self, cx: &Cx, _: Option<&PackagesRecord>) -> Result<Listing> {
        Listing::of(cx, &self.host).await
    }

    fn diff(&self, listing: &Listing) -> Result<Diff> {
        if !self.packages.is_empty() && self.packages.iter().all(|package| listing.providing(&package.name).is_empty())
        {
            return Ok(Diff::Create);
        }
        Ok(Diff::of(self.packages.iter().map(|package| self.change(package, listing))))
    }

    async fn apply(&self, cx: &Cx, mut listing: Listing) -> Result<Listing> {
        let missing = |listing: &Listing| -> Vec<String> {
            self.packages.iter().filter(|it| listing.satisfying(it).is_none()).map(Package::to_string).collect()
        };
        // A package that is there already is not named, or it would be upgraded.
        let wanted = missing(&listing);
        if !wanted.is_empty() {
            let recommends = self.recommends.map(|on| on.to_string()).unwrap_or_default();
            let flags = [recommends.as_str(), if self.hold { "hold" } else { "" }];
            listing = listing.change(cx, &self.host, "install", &flags, &wanted).await?;
            if let [first, ..] = &missing(&listing)[..] {
                return Err(Error::new(format!("{} succeeded, and yet {first} is not installed", listing.manager))
                    .hint("name the package, and its version, as the host lists them"));
            }
        }
        // What is held is the package that provides a name, which only the host knows.
        let providers = self.packages.iter().filter_map(|package| listing.satisfying(package));
        let loose: Vec<String> =
            providers.filter(|it| self.hold && !it.held).map(|it| format!("{}={}", it.name, it.version)).collect();
        if loose.is_empty() { Ok(listing) } else { listing.change(cx, &self.host, "hold", &[], &loose).await }
    }

    fn record(&self, _: &Listing) -> PackagesRecord {
        PackagesRecord {}
    }

    fn gate(&self, _: &Listing) -> Option<Gate> {
        gate(&self.host)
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

    const LISTING: &str = "apt\nmawk\tamd64\tii \t1.3.4-3\tawk, x (= 1)\nkubelet\tamd64\thi \t1.34.3-1.1\t\n\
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
            (&["awk"], true, update("awk", "not held", "held")),
            (&["gone"], false, Diff::Create),
            (&[], false, Diff::Same),
        ] {
            let packages = Packages { hold, ..Packages::new(&Host::example("a"), wanted).unwrap() };
            assert_eq!(packages.diff(&Listing::parse(LISTING)).unwrap(), expected, "{wanted:?}");
        }
    }
}
