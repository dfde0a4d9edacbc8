"""Lays out images and charts as the files of read-only OCI registries.

Usage: publish.py SOURCE WWW BASE_LAYER...

Reads SOURCE/images/HOST/REPOSITORY/TAG/{rootfs/,config.json} and
SOURCE/charts/HOST/PATH/NAME-VERSION.tgz, and writes WWW/HOST/v2/.
"""

import hashlib
import json
import subprocess
import sys
import tarfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import yaml

MANIFEST = "application/vnd.oci.image.manifest.v1+json"
IMAGE_CONFIG = "application/vnd.oci.image.config.v1+json"
# Uncompressed, since a machine's CPU time is scarcer than its disk.
IMAGE_LAYER = "application/vnd.oci.image.layer.v1.tar"
CHART_CONFIG = "application/vnd.cncf.helm.config.v1+json"
CHART_LAYER = "application/vnd.cncf.helm.chart.content.v1.tar+gzip"
DEFAULT_PATH = "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"


@dataclass(frozen=True)
class Blob:
    media_type: str
    path: Path

    @property
    def digest(self) -> str:
        return self.path.name

    def descriptor(self) -> dict[str, object]:
        size = self.path.stat().st_size
        return {"mediaType": self.media_type, "digest": self.digest, "size": size}

    def link_into(self, directory: Path) -> None:
        directory.mkdir(parents=True, exist_ok=True)
        if not (directory / self.digest).exists():
            (directory / self.digest).hardlink_to(self.path)


class Publisher:
    def __init__(self, www: Path, store: Path) -> None:
        self.www = www
        self.store = store
        store.mkdir(parents=True, exist_ok=True)

    def blob(self, media_type: str, content: bytes) -> Blob:
        path = self.store / f"sha256:{hashlib.sha256(content).hexdigest()}"
        path.write_bytes(content)
        return Blob(media_type, path)

    def json_blob(self, media_type: str, document: object) -> Blob:
        return self.blob(media_type, json.dumps(document, default=str).encode())

    def layer(self, directory: Path) -> Blob:
        """Equal trees give equal layers, so a machine pulls the shared ones once."""
        tar = ["tar", "--sort=name", "--mtime=@0", "--numeric-owner", "--mode=go+rX", "-c"]
        return self.blob(IMAGE_LAYER, subprocess.check_output([*tar, "-C", directory, "."]))

    def image(self, repository: Path, source: Path, base: list[Blob]) -> None:
        config_file, rootfs = source / "config.json", source / "rootfs"
        config = json.loads(config_file.read_text()) if config_file.exists() else {}
        environment = config.get("Env", [])
        if not any(variable.startswith("PATH=") for variable in environment):
            config["Env"] = [DEFAULT_PATH, *environment]
        layers = [*base, self.layer(rootfs)] if rootfs.exists() else base
        document = {
            "architecture": "amd64",
            "os": "linux",
            "config": config,
            "rootfs": {"type": "layers", "diff_ids": [layer.digest for layer in layers]},
        }
        self.tag(repository, source.name, self.json_blob(IMAGE_CONFIG, document), layers)

    def chart(self, parent: Path, archive: Path) -> None:
        with tarfile.open(archive) as chart:
            top = chart.getnames()[0].split("/")[0]
            metadata = yaml.safe_load(chart.extractfile(f"{top}/Chart.yaml"))
        self.tag(
            parent / metadata["name"],
            metadata["version"].replace("+", "_"),
            self.json_blob(CHART_CONFIG, metadata),
            [self.blob(CHART_LAYER, archive.read_bytes())],
        )

    def tag(self, repository: Path, tag: str, config: Blob, layers: list[Blob]) -> None:
        host, *name = repository.parts
        directory = self.www.joinpath(host, "v2", *name)
        document = {
            "schemaVersion": 2,
            "mediaType": MANIFEST,
            "config": config.descriptor(),
            "layers": [layer.descriptor() for layer in layers],
        }
        manifest = self.json_blob(MANIFEST, document)
        for blob in (config, *layers):
            blob.link_into(directory / "blobs")
        manifest.link_into(directory / "manifests")
        (directory / "manifests" / tag).symlink_to(manifest.digest)


def find_images(directory: Path) -> Iterator[Path]:
    if (directory / "rootfs").is_dir() or (directory / "config.json").is_file():
        yield directory
    else:
        for child in directory.glob("*/"):
            yield from find_images(child)


def main(source: Path, www: Path, *base_layers: Path) -> None:
    publisher = Publisher(www, store=source / "blobs")
    base = [publisher.layer(directory) for directory in base_layers]
    for image in find_images(source / "images"):
        publisher.image(image.parent.relative_to(source / "images"), image, base)
    for archive in (source / "charts").rglob("*.tgz"):
        publisher.chart(archive.parent.relative_to(source / "charts"), archive)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
