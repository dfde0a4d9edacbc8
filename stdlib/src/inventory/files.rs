//! Finds and reads the files of an inventory.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use hl_engine::{Context as _, Cx, Error, ErrorKind, Result, read_text};
use serde_json::Value;

use super::model::{Folders, Inventory, Variables};
use super::{ini, yaml};

const YAML_ENDINGS: [&str; 3] = ["yml", "yaml", "json"];
const IGNORED_ENDINGS: [&str; 11] = ["pyc", "pyo", "swp", "bak", "rpm", "md", "txt", "rst", "orig", "cfg", "retry"];
const VARIABLE_FOLDERS: [&str; 2] = ["group_vars", "host_vars"];
const VAULT: &str = "$ANSIBLE_VAULT;";

/// Reads a file or a folder of them, and the variables beside it and beside the playbook.
pub fn load(cx: &Cx, path: &Path) -> Result<Inventory> {
    let mut inventory = Inventory::new();
    for file in files(path, &|ending| !IGNORED_ENDINGS.contains(&ending))? {
        let text = read_text(&file)?;
        read(&file, &text, &mut inventory).map_err(|error| error.context(file.display()))?;
    }
    inventory.complete().map_err(|error| error.context(path.display()))?;

    let beside = if path.is_dir() { path } else { path.parent().unwrap_or(path) };
    let mut bases = vec![beside.to_owned(), cx.path(".")];
    bases.dedup_by_key(|base| base.canonicalize().ok());
    for base in bases {
        let [groups, hosts] = VARIABLE_FOLDERS.map(|folder| base.join(folder));
        let groups = variables_in(cx, &groups, inventory.group_names())?;
        let hosts = variables_in(cx, &hosts, inventory.host_names())?;
        inventory.folders.push(Folders { groups, hosts });
    }
    Ok(inventory)
}

fn read(path: &Path, text: &str, inventory: &mut Inventory) -> Result<()> {
    if text.starts_with("#!") {
        return Err(Error::usage("it is a script, which hl does not run")
            .hint("write the hosts out with `ansible-inventory --list --yaml --export`"));
    }
    if text.starts_with(VAULT) {
        return Err(Error::usage("it is encrypted with Ansible Vault, which hl cannot read"));
    }
    // No line of the INI form ends in a colon, or starts a document.
    let is_yaml = |line: &str| !line.contains(['#', ';', '=']) && line.trim_end().ends_with(':') || line == "---";
    if YAML_ENDINGS.contains(&ending(path)) || ending(path) != "ini" && text.lines().any(is_yaml) {
        return yaml::read(&hl_engine::yaml::parse(text)?, inventory);
    }
    ini::read(text, inventory)
}

fn ending(path: &Path) -> &str {
    path.extension().and_then(|ending| ending.to_str()).unwrap_or_default()
}

/// The file itself, or those in the folder at any depth, by name.
fn files(path: &Path, is_wanted: &dyn Fn(&str) -> bool) -> Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let listing = std::fs::read_dir(path).context(format!("cannot list {}", path.display()));
    let mut names: Vec<_> =
        listing.map_err(|it| it.with_kind(ErrorKind::Usage))?.flatten().map(|entry| entry.file_name()).collect();
    names.sort();
    let is_skipped = |name: &str| name.starts_with('.') || name.ends_with('~') || VARIABLE_FOLDERS.contains(&name);
    let paths = names.iter().filter(|name| !is_skipped(&name.to_string_lossy())).map(|name| path.join(name));
    let found = paths.filter(|path| is_wanted(ending(path))).map(|path| files(&path, is_wanted));
    Ok(found.collect::<Result<Vec<_>>>()?.concat())
}

/// For each name, the first there is of `NAME` (a file or a folder), `NAME.yml`, `NAME.yaml` and `NAME.json`.
fn variables_in<'a>(
    cx: &Cx,
    folder: &Path,
    names: impl Iterator<Item = &'a str>,
) -> Result<HashMap<String, Variables>> {
    let mut found: HashMap<String, Variables> = HashMap::new();
    for name in names {
        let candidates = std::iter::once(name.to_owned()).chain(YAML_ENDINGS.map(|ending| format!("{name}.{ending}")));
        let Some(path) = candidates.map(|file| folder.join(file)).find(|path| path.exists()) else { continue };
        for file in files(&path, &|ending| ending.is_empty() || YAML_ENDINGS.contains(&ending))? {
            let text = read_text(&file)?;
            if text.starts_with(VAULT) {
                cx.warn(format!("{} is left out: hl cannot read Ansible Vault", file.display()));
                continue;
            }
            let variables = hl_engine::yaml::parse(&text).and_then(|document| yaml::entries(&document, "it"));
            found.entry(name.to_owned()).or_default().extend(variables.map_err(|it| it.context(file.display()))?);
        }
    }
    Ok(found)
}

/// Whether it is a single value under Ansible Vault, or holds one.
pub fn is_vaulted(value: &Value) -> bool {
    value.to_string().contains(VAULT)
}
