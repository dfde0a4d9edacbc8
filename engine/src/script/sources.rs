//! Finds playbooks, modules and templates, on disk or in the bundle, and keeps their text for error reports.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::path::{Component, Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

use sha2::{Digest as _, Sha256};

use crate::error::Location;
use crate::run::locked;
use crate::state::Owner;
use crate::{Context as _, Error, ErrorKind, Result};

const PLAYBOOKS: &str = "playbooks";
const TEMPLATES: &str = "templates";

/// The files that come with the program, by paths such as `playbooks/lib/haproxy.rhai` and `templates/hosts.j2`.
#[derive(Clone, Default)]
pub struct Bundle(Arc<BTreeMap<PathBuf, &'static str>>);

impl FromIterator<(PathBuf, &'static str)> for Bundle {
    fn from_iter<I: IntoIterator<Item = (PathBuf, &'static str)>>(files: I) -> Self {
        Self(Arc::new(files.into_iter().collect()))
    }
}

impl Bundle {
    /// The names of the bundled playbooks.
    pub fn playbooks(&self) -> impl Iterator<Item = &str> {
        let playbooks = self.0.keys().filter(|path| path.parent() == Some(Path::new(PLAYBOOKS)));
        playbooks.filter_map(|path| path.to_str()?.get(PLAYBOOKS.len() + 1..)?.strip_suffix(".rhai"))
    }

    pub(crate) fn get(&self, path: &Path) -> Option<&'static str> {
        self.0.get(&tidy(path)).copied()
    }

    fn load(&self, place: Place) -> Result<Option<Source>> {
        let (id, text) = match &place {
            Place::Disk(path) if path.is_file() => (tidy(path).display().to_string(), read_text(path)?),
            Place::Disk(_) => return Ok(None),
            Place::Bundled(path) => match self.get(path) {
                Some(text) => (format!("<hl>/{}", tidy(path).display()), normalise(text)),
                None => return Ok(None),
            },
        };
        Ok(Some(Source { id, text, place }))
    }
}

#[derive(Clone)]
enum Place {
    Disk(PathBuf),
    Bundled(PathBuf),
}

impl Place {
    fn path(&self) -> &Path {
        let (Self::Disk(path) | Self::Bundled(path)) = self;
        path
    }

    fn sibling(&self, name: impl AsRef<Path>) -> Self {
        let path = self.path().parent().unwrap_or(Path::new("")).join(name);
        if matches!(self, Self::Disk(_)) { Self::Disk(path) } else { Self::Bundled(path) }
    }
}

pub(crate) struct Source {
    /// Names it in messages and in Rhai's positions.
    pub id: String,
    pub text: String,
    place: Place,
}

/// The script that a command starts from.
pub struct Playbook(Arc<Source>);

impl Playbook {
    /// Finds a playbook by its path, or else by its bundled name.
    pub fn find(name: &str, bundle: &Bundle) -> Result<Self> {
        let bundled = Place::Bundled(Path::new(PLAYBOOKS).join(with_extension(name)));
        for place in [Place::Disk(name.into()), bundled] {
            if let Some(source) = bundle.load(place)? {
                return Ok(Self(Arc::new(source)));
            }
        }
        let names: Vec<&str> = bundle.playbooks().collect();
        let message = match Path::new(name).is_dir() {
            true => format!("{name} is a folder, not a playbook"),
            false => format!("there is no playbook `{name}`"),
        };
        Err(Error::usage(message)
            .suggest(name, names.iter().copied())
            .hint(format!("give a file's path, or a bundled name: {}", names.join(", "))))
    }

    pub(crate) fn stem(&self) -> &str {
        self.0.place.path().file_stem().and_then(|stem| stem.to_str()).unwrap_or_default()
    }

    pub(crate) fn owner(&self) -> Owner {
        let path = match &self.0.place {
            Place::Disk(path) => fs::canonicalize(path).unwrap_or_else(|_| path.clone()).display().to_string(),
            Place::Bundled(_) => self.0.id.clone(),
        };
        Owner { path, digest: hex::encode(Sha256::digest(&self.0.text)) }
    }
}

pub(crate) struct Sources {
    bundle: Bundle,
    playbook: OnceLock<Playbook>,
    loaded: Mutex<HashMap<String, Arc<Source>>>,
}

impl Sources {
    pub fn new(bundle: Bundle) -> Self {
        Self { bundle, playbook: OnceLock::new(), loaded: Mutex::default() }
    }

    pub fn open_playbook(&self, name: &str) -> Result<Arc<Source>> {
        let playbook = Playbook::find(name, &self.bundle)?;
        let source = self.playbook.get_or_init(|| playbook).0.clone();
        locked(&self.loaded).insert(source.id.clone(), source.clone());
        Ok(source)
    }

    pub fn playbook(&self) -> Option<&Playbook> {
        self.playbook.get()
    }

    /// Looks beside the importer, then among the bundled modules.
    pub fn module(&self, importer: Option<&str>, name: &str) -> Result<Arc<Source>> {
        let file = with_extension(name);
        let beside = self.place(importer).map(|place| place.sibling(&file));
        self.first("module", name, beside.into_iter().chain([Place::Bundled(Path::new(PLAYBOOKS).join(file))]))
    }

    /// Looks beside the caller, beside the playbook, in the playbook's `templates/`, then among the bundled ones.
    pub fn template(&self, caller: Option<&str>, name: &str) -> Result<Arc<Source>> {
        let in_folder = Path::new(TEMPLATES).join(name);
        let mut places = Vec::from_iter(self.place(caller).map(|place| place.sibling(name)));
        if let Some(playbook) = self.place(None) {
            places.extend([playbook.sibling(name), playbook.sibling(&in_folder)]);
            let folder = std::path::absolute(playbook.sibling(".").path()).unwrap_or_default();
            // A project laid out like the bundle keeps `templates/` next to `playbooks/`.
            places.extend(folder.ends_with(PLAYBOOKS).then(|| playbook.sibling(Path::new("..").join(&in_folder))));
        }
        self.first("template", name, places.into_iter().chain([Place::Bundled(in_folder)]))
    }

    /// A bundled playbook is in no folder, so its relative paths start where the user is.
    pub fn path(&self, caller: Option<&str>, path: &Path) -> PathBuf {
        if let (Ok(rest), Some(home)) = (path.strip_prefix("~"), std::env::home_dir()) {
            return home.join(rest);
        }
        let on_disk =
            [self.place(caller), self.place(None)].into_iter().flatten().find(|it| matches!(it, Place::Disk(_)));
        let path = on_disk.map_or_else(|| path.to_owned(), |place| place.sibling(path).path().to_owned());
        std::path::absolute(&path).unwrap_or(path)
    }

    pub fn loaded(&self, id: &str) -> Option<Arc<Source>> {
        locked(&self.loaded).get(id).cloned()
    }

    pub fn line(&self, at: &Location) -> String {
        self.loaded(&at.source)
            .and_then(|source| source.text.lines().nth(at.line.checked_sub(1)?).map(str::to_owned))
            .unwrap_or_default()
    }

    fn place(&self, id: Option<&str>) -> Option<Place> {
        let source = id.and_then(|id| self.loaded(id));
        source.or_else(|| Some(self.playbook()?.0.clone())).map(|source| source.place.clone())
    }

    fn first(&self, what: &str, name: &str, places: impl Iterator<Item = Place>) -> Result<Arc<Source>> {
        let mut tried = Vec::new();
        for place in places {
            if let Place::Disk(path) = &place {
                tried.push(tidy(path).display().to_string());
            }
            if let Some(source) = self.bundle.load(place)? {
                return Ok(locked(&self.loaded).entry(source.id.clone()).or_insert(Arc::new(source)).clone());
            }
        }
        tried.dedup();
        tried.push(format!("the bundled {what}s"));
        Err(Error::usage(format!("there is no {what} `{name}`")).hint(format!("looked for it in {}", tried.join(", "))))
    }
}

fn with_extension(name: &str) -> String {
    format!("{}.rhai", name.trim_end_matches(".rhai"))
}

/// Drops `.` and resolves `..` by the text alone.
fn tidy(path: &Path) -> PathBuf {
    let mut tidy = PathBuf::new();
    for part in path.components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir if tidy.file_name().is_some() => drop(tidy.pop()),
            other => tidy.push(other),
        }
    }
    tidy
}

/// Reads a file that a person wrote, so that it means the same whichever editor saved it.
pub(crate) fn read_text(path: &Path) -> Result<String> {
    let cannot = format!("cannot read {}", path.display());
    let bytes = fs::read(path).context(&cannot).map_err(|error| error.with_kind(ErrorKind::Usage))?;
    let utf16 = |bytes: &[u8], unit: fn([u8; 2]) -> u16| {
        let (pairs, odd) = bytes.as_chunks();
        String::from_utf16(&pairs.iter().copied().map(unit).collect::<Vec<_>>()).ok().filter(|_| odd.is_empty())
    };
    let text = match bytes.as_slice() {
        [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes),
        _ => String::from_utf8(bytes).ok(),
    };
    text.map(|text| normalise(&text)).ok_or_else(|| Error::usage(format!("{cannot}: it is not UTF-8 text")))
}

fn normalise(text: &str) -> String {
    text.trim_start_matches('\u{feff}').replace("\r\n", "\n")
}
