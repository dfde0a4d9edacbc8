//! Packages that must not be installed. One that another package needs is refused, never removed along with that.

use hl_engine::{Change, Cx, Diff, Error, Gate, Identity, Resource, Result};

use super::listing::{Listing, Remains};
use super::{Package, gate, names};
use crate::host::absent::AbsenceRecord;
use crate::host::{Host, Route};

const SSH_SERVERS: [&str; 4] = ["openssh-server", "openssh", "ssh", "dropbear"];

pub struct AbsentPackages {
    host: Host,
    packages: Vec<Package>,
    /// Their configuration goes too.
    purge: bool,
}

impl AbsentPackages {
    pub fn new(host: &Host, packages: Vec<Package>, purge: bool) -> Result<Self> {
        if let Some(package) = packages.iter().find(|package| package.version.is_some()) {
            return Err(Error::usage(format!("`{package}` has a version; give the name alone")));
        }
        Ok(Self { host: host.clone(), packages, purge })
    }

    fn present(&self, listing: &Listing) -> Vec<String> {
        let is_present =
            |name: &String| listing.remains.get(name).is_some_and(|it| self.purge || *it == Remains::Program);
        self.packages.iter().map(|package| package.name.clone()).filter(is_present).collect()
    }
}

impl Resource for AbsentPackages {
    type State = Listing;
    type Record = AbsenceRecord;

    fn identity(&self) -> Identity {
        let what = format!("packages {}", names(&self.packages));
        AbsenceRecord::identity(&self.host, &what, &what)
    }

    async fn observe(&self, cx: &Cx, _: Option<&AbsenceRecord>) -> Result<Listing> {
        Listing::of(cx, &self.host).await
    }

    fn diff(&self, listing: &Listing) -> Result<Diff> {
        let (present, reach) = (self.present(listing), &self.host.reach);
        let is_way_in = |name: &&String| {
            let name = name.split([':', '.']).next().unwrap_or_default();
            (reach.sudo && name == "sudo") || (matches!(reach.route, Route::Ssh(_)) && SSH_SERVERS.contains(&name))
        };
        if let Some(name) = present.iter().find(is_way_in) {
            return Err(Error::new(format!("removing {name} could lock hl out"))
                .hint("if there is another way in, remove it with `run`"));
        }
        Ok(Diff::of(present.iter().map(|name| Some(Change::new(name, "installed", "absent")))))
    }

    async fn apply(&self, cx: &Cx, listing: Listing) -> Result<Listing> {
        let flags = [if self.purge { "purge" } else { "" }];
        let listing = listing.change(cx, &self.host, "remove", &flags, &self.present(&listing)).await?;
        // apk leaves what is needed, and succeeds.
        match self.present(&listing).first() {
            Some(name) => Err(Error::new(format!("{name} is still installed, as another package needs it"))),
            None => Ok(listing),
        }
    }

    fn record(&self, _: &Listing) -> AbsenceRecord {
        AbsenceRecord {}
    }

    fn gate(&self, _: &Listing) -> Option<Gate> {
        gate(&self.host)
    }
}
