"""The least client of Proxmox's API that the self-tests need."""

import http.client
import json
import ssl
import time
from collections.abc import Iterable
from functools import partial, partialmethod
from typing import Any
from urllib import parse

IMAGE_URL = "https://images.lab.test/noble.img"
KEY = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA a@b"

quote = partial(parse.quote, safe="")


class Refused(Exception):
    """Reads `STATUS REASON BODY`, or `task EXIT_STATUS`."""


class Client:
    def __init__(self, url: str, ca: str, token: str) -> None:
        self.host, self.port = parse.urlsplit(url).hostname, parse.urlsplit(url).port
        self.context = ssl.create_default_context(cafile=ca)
        self.use_token(token)

    def use_token(self, token: str) -> None:
        self.headers = {"Authorization": f"PVEAPIToken={token}"}

    def send(
        self, method: str, path: str, body: bytes | Iterable[bytes] | None, **headers: str
    ) -> Any:
        connection = http.client.HTTPSConnection(self.host, self.port, context=self.context)
        try:
            connection.request(method, f"/api2/json{path}", body, self.headers | headers)
            response = connection.getresponse()
            text = response.read().decode()
        finally:
            connection.close()
        if response.status != 200:
            raise Refused(f"{response.status} {response.reason} {text}")
        return json.loads(text)["data"]

    def finish(self, data: Any) -> Any:
        while str(data).startswith("UPID:"):
            task = self.get(f"/nodes/{data.split(':')[1]}/tasks/{quote(data)}/status")
            if task.get("exitstatus", "OK") != "OK":
                raise Refused(f"task {task['exitstatus']}")
            if task["status"] == "stopped":
                break
            time.sleep(0.01)
        return data

    def call(self, method: str, path: str, **parameters: object) -> Any:
        form = parse.urlencode(parameters)
        if method in ("GET", "DELETE"):
            return self.finish(self.send(method, f"{path}?{form}", None))
        return self.finish(self.send(method, path, form.encode()))

    get = partialmethod(call, "GET")
    post = partialmethod(call, "POST")
    put = partialmethod(call, "PUT")
    delete = partialmethod(call, "DELETE")

    def upload(self, fields: list[tuple[str, str]], name: str, data: bytes) -> None:
        head = "--cut\r\nContent-Disposition: form-data; name="
        body = "".join(f'{head}"{key}"\r\n\r\n{value}\r\n' for key, value in fields)
        body += f'{head}"filename"; filename="{name}"\r\n\r\n'
        content_type = {"Content-Type": "multipart/form-data; boundary=cut"}
        content = body.encode() + data + b"\r\n--cut--\r\n"
        self.finish(self.send("POST", "/nodes/pve/storage/local/upload", content, **content_type))
