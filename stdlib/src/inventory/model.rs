//! Hosts, groups, and which of their variables wins.

use std::collections::{BTreeMap, HashMap, HashSet};

use hl_engine::{Error, Result};
use serde_json::{Map, Value};

use super::range::Hosts;

pub const ALL: &str = "all";
const UNGROUPED: &str = "ungrouped";
const PRIORITY: &str = "ansible_group_priority";

pub type Variables = Map<String, Value>;

#[derive(Debug, Default)]
pub struct Group {
    hosts: Vec<String>,
    children: Vec<String>,
    pub variables: Variables,
    /// The longest way down from `all`.
    depth: usize,
}

/// What a `group_vars` and a `host_vars` folder hold.
#[derive(Debug, Default)]
pub struct Folders {
    pub groups: HashMap<String, Variables>,
    pub hosts: HashMap<String, Variables>,
}

#[derive(Debug, Default)]
pub struct Inventory {
    groups: BTreeMap<String, Group>,
    /// In the order of their first mention, as `hosts` is.
    group_order: Vec<String>,
    host_order: Vec<String>,
    hosts: HashMap<String, Variables>,
    /// Weakest first.
    pub folders: Vec<Folders>,
}

impl Inventory {
    pub fn new() -> Self {
        let mut inventory = Self::default();
        inventory.add_child(ALL, UNGROUPED);
        inventory
    }

    /// Makes it if need be.
    pub fn group(&mut self, name: &str) -> &mut Group {
        if !self.has_group(name) {
            self.group_order.push(name.to_owned());
        }
        self.groups.entry(name.to_owned()).or_default()
    }

    pub fn add_child(&mut self, parent: &str, child: &str) {
        self.group(parent).children.push(child.to_owned());
        self.group(child);
    }

    pub fn add_hosts(&mut self, group: &str, Hosts { names, port }: Hosts, variables: &Variables) {
        for name in names {
            let own = self.hosts.entry(name.clone()).or_insert_with(|| {
                self.host_order.push(name.clone());
                port.map(|port| ("ansible_port".to_owned(), port.get().into())).into_iter().collect()
            });
            own.extend(variables.clone());
            self.group(group).hosts.push(name);
        }
    }

    /// Puts what has no place under `all` and `ungrouped`, once every file is read.
    pub fn complete(&mut self) -> Result<()> {
        let children: HashSet<&String> = self.groups.values().flat_map(|group| &group.children).collect();
        let orphans = self.group_order.iter().filter(|name| *name != ALL && !children.contains(name));
        let orphans: Vec<String> = orphans.cloned().collect();
        let named = self.groups.iter().filter(|(name, _)| ![ALL, UNGROUPED].contains(&name.as_str()));
        let grouped: HashSet<&String> = named.flat_map(|(_, group)| &group.hosts).collect();
        self.group(UNGROUPED).hosts = self.host_order.iter().filter(|it| !grouped.contains(it)).cloned().collect();
        self.group(ALL).children.extend(orphans);
        self.measure_depths()
    }

    /// Takes away, level by level, the groups that have no parent left. Only a circle can remain.
    fn measure_depths(&mut self) -> Result<()> {
        let mut left = self.group_order.clone();
        for depth in 0.. {
            let below: HashSet<&String> = left.iter().flat_map(|name| &self.groups[name].children).collect();
            let (lower, level): (Vec<String>, Vec<String>) = left.iter().cloned().partition(|it| below.contains(it));
            if level.is_empty() {
                break;
            }
            level.iter().for_each(|name| self.group(name).depth = depth);
            left = lower;
        }
        let is_circular = |name: &&String| self.family(name).iter().any(|it| self.groups[*it].children.contains(name));
        let circular = left.iter().find(is_circular);
        circular.map_or(Ok(()), |name| Err(Error::usage(format!("the group `{name}` is among its own children"))))
    }

    pub fn has_group(&self, name: &str) -> bool {
        self.groups.contains_key(name)
    }

    pub fn group_names(&self) -> impl Iterator<Item = &str> {
        self.group_order.iter().map(String::as_str)
    }

    pub fn host_names(&self) -> impl Iterator<Item = &str> {
        self.host_order.iter().map(String::as_str)
    }

    /// A group and all below it, nearest first.
    fn family<'a>(&'a self, group: &'a str) -> Vec<&'a str> {
        let (mut family, mut next) = (vec![group], 0);
        while let Some(group) = family.get(next).and_then(|name| self.groups.get(*name)) {
            for child in &group.children {
                if !family.contains(&child.as_str()) {
                    family.push(child);
                }
            }
            next += 1;
        }
        family
    }

    /// A group's own hosts, then its children's.
    pub fn members(&self, group: &str) -> Vec<&str> {
        let family = self.family(group).into_iter().filter_map(|name| self.groups.get(name));
        distinct(family.flat_map(|group| &group.hosts).map(String::as_str))
    }

    /// The groups that a host is in, weakest first: by depth, then by priority, then by name.
    fn lineage(&self, host: &str) -> Vec<(&str, &Group)> {
        let all = || self.groups.iter().map(|(name, group)| (name.as_str(), group));
        let (mut found, mut next): (Vec<_>, _) = (all().filter(|it| it.1.hosts.iter().any(|h| h == host)).collect(), 0);
        while let Some((child, _)) = found.get(next).copied() {
            let parents = all().filter(|(_, group)| group.children.iter().any(|other| other == child));
            let new: Vec<_> = parents.filter(|(name, _)| !found.iter().any(|(other, _)| other == name)).collect();
            found.extend(new);
            next += 1;
        }
        let priority = |group: &Group| group.variables.get(PRIORITY).and_then(Value::as_i64).unwrap_or(1);
        found.sort_by_key(|(name, group)| (group.depth, priority(group), *name));
        found
    }

    /// A stronger variable replaces a weaker one whole, even if both are maps.
    pub fn variables(&self, host: &str) -> Result<Variables> {
        let unknown = || Error::usage(format!("the inventory has no host `{host}`")).suggest(host, self.host_names());
        let own = self.hosts.get(host).ok_or_else(unknown)?;
        let lineage = self.lineage(host);
        let mut layers: Vec<&Variables> = lineage.iter().map(|(_, group)| &group.variables).collect();
        layers.extend(self.folders.iter().filter_map(|folders| folders.groups.get(ALL)));
        for folders in &self.folders {
            layers.extend(lineage.iter().filter(|it| it.0 != ALL).filter_map(|(name, _)| folders.groups.get(*name)));
        }
        layers.push(own);
        layers.extend(self.folders.iter().filter_map(|folders| folders.hosts.get(host)));
        let mut variables: Variables = layers.into_iter().flat_map(Variables::clone).collect();
        variables.shift_remove(PRIORITY);
        let mut groups: Vec<&str> = lineage.iter().map(|(name, _)| *name).filter(|name| *name != ALL).collect();
        groups.sort_unstable();
        variables.extend([("inventory_hostname".to_owned(), host.into()), ("group_names".to_owned(), groups.into())]);
        Ok(variables)
    }
}

pub fn distinct<'a>(names: impl IntoIterator<Item = &'a str>) -> Vec<&'a str> {
    let mut seen = HashSet::new();
    names.into_iter().filter(|name| seen.insert(*name)).collect()
}
