"""The cluster's private certificate authority, and the entry node's certificate."""

import hashlib
import ssl
import subprocess
from pathlib import Path

NEW_KEY = ("-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes")
NAMES = "DNS:localhost,DNS:pve,DNS:pve.lab.test,IP:127.0.0.1,IP:192.168.1.2"


class Certificates:
    def __init__(self, directory: Path, ca_has_key_usage: bool) -> None:
        self.directory = directory
        self.ca, self.leaf = directory / "ca.crt", directory / "node.crt"
        if not self.leaf.exists():
            directory.mkdir(parents=True, exist_ok=True)
            usage = ["keyUsage=critical,keyCertSign,cRLSign"] if ca_has_key_usage else []
            subject = "/CN=Proxmox Virtual Environment/O=PVE Cluster Manager CA"
            self.issue("ca", subject, ["basicConstraints=critical,CA:TRUE", *usage])
            self.renew()
        self.load()

    def issue(self, name: str, subject: str, extensions: list[str], *signer: str) -> None:
        command = ["openssl", "req", "-x509", "-config", "/dev/null", "-days", "730", *NEW_KEY]
        command += ["-subj", subject, "-keyout", f"{name}.key", "-out", f"{name}.crt", *signer]
        command += [word for extension in extensions for word in ("-addext", extension)]
        subprocess.run(command, cwd=self.directory, check=True, capture_output=True)

    def renew(self) -> None:
        extensions = [
            "basicConstraints=CA:FALSE",
            "extendedKeyUsage=serverAuth",
            f"subjectAltName={NAMES}",
        ]
        subject = "/OU=PVE Cluster Node/CN=pve.lab.test"
        self.issue("node", subject, extensions, "-CA", "ca.crt", "-CAkey", "ca.key")
        self.load()

    def load(self) -> None:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.leaf, self.directory / "node.key")
        self.context = context

    def fingerprint(self) -> str:
        der = ssl.PEM_cert_to_DER_cert(self.leaf.read_text())
        return hashlib.sha256(der).digest().hex(":").upper()
