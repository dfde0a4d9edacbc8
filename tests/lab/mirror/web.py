"""Serves static files by host name, and under /v2/ the pull side of the OCI protocol."""

import json
import mimetypes
import socket
import socketserver
import ssl
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from urllib.parse import unquote, urlsplit

from sites import GITHUB_ASSETS, Sites


class WebServer(socketserver.ThreadingTCPServer):
    allow_reuse_address = True
    daemon_threads = True
    request_queue_size = 128

    def __init__(
        self, address: tuple[str, int], sites: Sites, tls: ssl.SSLContext | None = None
    ) -> None:
        super().__init__(address, WebHandler)
        self.sites = sites
        self.tls = tls

    def finish_request(self, request: socket.socket, client_address: tuple[str, int]) -> None:
        """The handshake is made here, in the connection's thread, so that it blocks no other."""
        try:
            with self.tls.wrap_socket(request, server_side=True) if self.tls else request as stream:
                super().finish_request(stream, client_address)
        except (ConnectionError, ssl.SSLError):
            pass  # The client went away, as `run`'s probe always does.


class WebHandler(BaseHTTPRequestHandler):
    server: WebServer
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        host = self.headers.get("Host", "").partition(":")[0].lower()
        path = unquote(urlsplit(self.path).path)
        self.log_message("%s %s%s", self.command, host, path)
        files = [file for file in self.server.sites.find(host, path) if file.is_file()]
        if path.startswith("/v2/"):
            self.serve_registry(host, path, files)
        elif not files:
            self.send_bytes(HTTPStatus.NOT_FOUND, b"Not Found\n", {"Content-Type": "text/plain"})
        elif host == "github.com" and "/releases/download/" in path:
            location = f"https://{GITHUB_ASSETS}{self.path}"
            self.send_bytes(HTTPStatus.FOUND, b"", {"Location": location})
        else:
            media_type, encoding = mimetypes.guess_type(path)
            known = media_type and not encoding
            self.send_file(files[0], {"Content-Type": media_type} if known else {})

    do_HEAD = do_GET

    def serve_registry(self, host: str, path: str, files: list[Path]) -> None:
        repository = path.removesuffix("/tags/list")
        if path == "/v2/":
            self.send_json(HTTPStatus.OK, {})
        elif files:
            headers = {"Docker-Content-Digest": files[0].resolve().name}
            if files[0].parent.name == "manifests":
                headers["Content-Type"] = json.loads(files[0].read_bytes())["mediaType"]
            self.send_file(files[0], headers)
        elif directories := self.server.sites.find(host, f"{repository}/manifests"):
            entries = (entry for directory in directories for entry in directory.iterdir())
            tags = sorted(entry.name for entry in entries if entry.is_symlink())
            self.send_json(HTTPStatus.OK, {"name": repository.removeprefix("/v2/"), "tags": tags})
        else:
            error = {"code": "MANIFEST_UNKNOWN", "message": "manifest unknown"}
            self.send_json(HTTPStatus.NOT_FOUND, {"errors": [error]})

    def send_json(self, status: HTTPStatus, document: object) -> None:
        self.send_bytes(status, json.dumps(document).encode(), {"Content-Type": "application/json"})

    def send_bytes(self, status: HTTPStatus, body: bytes, headers: dict[str, str]) -> None:
        self.send_head(status, len(body), headers)
        if self.command != "HEAD":
            self.wfile.write(body)

    def send_file(self, path: Path, headers: dict[str, str]) -> None:
        headers = {"Content-Type": "application/octet-stream", **headers}
        with path.open("rb") as file:
            self.send_head(HTTPStatus.OK, path.stat().st_size, headers)
            while self.command != "HEAD" and (chunk := file.read(1 << 20)):
                self.wfile.write(chunk)

    def send_head(self, status: HTTPStatus, length: int, headers: dict[str, str]) -> None:
        self.send_response_only(status)
        for name, value in {**headers, "Content-Length": str(length)}.items():
            self.send_header(name, value)
        self.end_headers()
