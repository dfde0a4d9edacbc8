//! Finds `helm`, or fetches it.

use std::path::{Path, PathBuf};
use std::time::Duration;

use hl_engine::{Cx, Error, Result, replace_file};

use crate::digest::digest;
use tokio::process::Command;
use tokio::sync::OnceCell;

use super::archive;
use crate::{http, program};

const PINNED: &str = "4.2.4";
/// From the notes of that release.
const CHECKSUMS: [(&str, &str); 4] = [
    ("linux-amd64", "c306b46f719b0a4da32d0f78ee21bf90ce8d602f15b22ab753f0674d1670a7f3"),
    ("linux-arm64", "564de2191b881e9f71b5606b25345821ea1682f06ab90499d3ab22b530176da1"),
    ("darwin-amd64", "6c163d687ca03c3b5c01928e53bbbcf9518278f47ce7a2f249a5a08e8bdaa2bc"),
    ("darwin-arm64", "d747eb4e28bd2727173d15b759fa0a17822291ec09db7ced3d55af290a3661a2"),
];
/// The first that can label a release.
const OLDEST: (u32, u32) = (3, 13);
const INSTALL_IT: &str = "install Helm 3.13 or later, and put it on PATH";

#[derive(Clone)]
pub struct Binary {
    pub path: PathBuf,
    pub major: u32,
}

impl Binary {
    /// Looks once a run, and only when a release has to change.
    pub async fn get(cx: &Cx) -> Result<Self> {
        cx.shared::<OnceCell<Self>>().get_or_try_init(|| Self::locate(cx)).await.cloned()
    }

    async fn locate(cx: &Cx) -> Result<Self> {
        let path = match program::find("helm") {
            Some(path) => path,
            None => fetch(cx).await.map_err(|error| error.context("helm is not installed").hint(INSTALL_IT))?,
        };
        let mut command = Command::new(&path);
        command.args(["version", "--short"]);
        let ended = program::run(cx, command, &[], Duration::from_secs(60)).await?;
        match version(&ended.stdout) {
            Some((major, minor)) if (major, minor) >= OLDEST => Ok(Self { path, major }),
            Some(_) => {
                Err(Error::new(format!("{} is too old: {}", path.display(), ended.stdout.trim())).hint(INSTALL_IT))
            }
            None => Err(ended.error(format!("{} does not say its version", path.display())).hint(INSTALL_IT)),
        }
    }
}

fn version(text: &str) -> Option<(u32, u32)> {
    let mut numbers = text.split_once('v')?.1.split(|c: char| !c.is_ascii_digit()).map(str::parse);
    Some((numbers.next()?.ok()?, numbers.next()?.ok()?))
}

async fn fetch(cx: &Cx) -> Result<PathBuf> {
    let system = std::env::consts::OS.replace("macos", "darwin");
    let platform =
        format!("{system}-{}", std::env::consts::ARCH.replace("x86_64", "amd64").replace("aarch64", "arm64"));
    let path = cx.cache_dir().join(format!("helm-{PINNED}-{platform}"));
    if !path.is_file() {
        let (_, checksum) = (CHECKSUMS.iter().find(|(name, _)| *name == platform))
            .ok_or_else(|| Error::new(format!("hl knows no download for {platform}")))?;
        let download = http::get(cx, &format!("https://get.helm.sh/helm-v{PINNED}-{platform}.tar.gz")).await?;
        unpack(&download, checksum, &path)?;
    }
    Ok(path)
}

fn unpack(download: &[u8], checksum: &str, path: &Path) -> Result<()> {
    let found = digest(download);
    if found != checksum {
        return Err(Error::new("its download is not the published one")
            .detail("expected", checksum)
            .detail("found", found));
    }
    let files = archive::files(download, |name| name == "helm")?;
    let content = files.get("helm").ok_or_else(|| Error::new("its download has no program in it"))?;
    replace_file(path, content, 0o755)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_read_as_helm_prints_them() {
        assert_eq!(version("v3.19.5+g4a19a5b\n"), Some((3, 19)));
        assert_eq!(version("v4.2+unreleased"), Some((4, 2)));
        assert_eq!(version("Client: v2.17.0+ga690bad"), Some((2, 17)));
        assert_eq!(version("not available"), None);
    }

    #[test]
    fn a_download_is_kept_only_if_its_checksum_is_right() {
        let dir = tempfile::tempdir().unwrap();
        let (download, path) = (archive::tests::pack(&[("helm", "program")]), dir.path().join("cache/helm"));
        assert!(unpack(&download, CHECKSUMS[0].1, &path).is_err());
        assert!(!path.exists());
        unpack(&download, &digest(&download), &path).unwrap();
        assert_eq!(std::fs::read_to_string(path).unwrap(), "program");
    }
}
