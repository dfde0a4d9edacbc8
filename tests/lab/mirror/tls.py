"""Issues a certificate for each of the mirror's names when it is first asked for."""

import ssl
import subprocess
import threading
from pathlib import Path

from sites import Sites


class Certificates:
    def __init__(self, keys: Path, workspace: Path, sites: Sites) -> None:
        self.keys = keys
        self.workspace = workspace
        self.sites = sites
        self.contexts: dict[str, ssl.SSLContext] = {}
        self.lock = threading.Lock()

    def server_context(self) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.sni_callback = self.select
        return context

    def select(self, connection: ssl.SSLSocket, host: str | None, _: ssl.SSLContext) -> int | None:
        if not host or not self.sites.serves(host):
            return ssl.ALERT_DESCRIPTION_UNRECOGNIZED_NAME
        with self.lock:
            if host not in self.contexts:
                self.contexts[host] = self.issue(host)
        connection.context = self.contexts[host]
        return None

    def issue(self, host: str) -> ssl.SSLContext:
        certificate, key = self.workspace / f"{host}.crt", self.workspace / f"{host}.key"
        command = [
            *("openssl", "req", "-x509", "-days", "365", "-subj", "/CN=hl lab mirror"),
            *("-CA", self.keys / "ca.crt", "-CAkey", self.keys / "ca.key"),
            *("-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"),
            *("-addext", "basicConstraints=critical,CA:FALSE"),
            *("-addext", f"subjectAltName=DNS:{host}"),
            *("-out", certificate, "-keyout", key),
        ]
        subprocess.run(command, check=True, capture_output=True)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(certificate, key)
        return context
