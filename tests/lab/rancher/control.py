"""The commands with which a test steers the stand-in, one JSON object a line."""

import json
import re
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from urllib.parse import urlsplit

from . import corefile, kinds, kube, options, registration, world
from .controllers import imports, settings
from .kinds import Json
from .objects import dig, holds, random_name, timestamp
from .programs import wait_until
from .stand_in import StandIn
from .traffic import Fault, answer_safely
from .web import Request


class Commands:
    """Each method is a command, and its parameters are the command's fields."""

    def __init__(self, stand_in: StandIn) -> None:
        self._stand_in = stand_in
        self._world = stand_in.world
        self._traffic = stand_in.traffic

    def info(self) -> Json:
        return self._stand_in.describe()

    def start(self, clusters: Iterable[str] = ("harvester-1",)) -> None:
        self._stand_in.start(*clusters)

    def reset(self, modes: Json | None = None, delays: Json | None = None) -> None:
        self._stand_in.reset(modes or {}, delays or {})

    def set(self, modes: Json | None = None, delays: Json | None = None) -> None:
        options.change(self._world.modes, modes or {})
        options.change(self._world.delays, delays or {})
        self._world.clock.wake()

    def fault(self, **fields: str | int) -> None:
        self._traffic.faults.append(Fault(**fields))

    def clear_faults(self) -> None:
        self._traffic.clear_faults()

    def requests(self, clear: bool = False) -> Json:
        entries = list(self._traffic.log)
        if clear:
            del self._traffic.log[: len(entries)]
        return {"requests": entries}

    def request(
        self,
        path: str,
        server: str = "rancher",
        method: str = "GET",
        body: Json | None = None,
        token: str = "",
    ) -> Json:
        token = token or (world.ADMIN_TOKEN if server == "rancher" else kube.ADMIN_TOKEN)
        headers = {
            "authorization": f"Bearer {token}",
            "content-type": f"application/{'merge-patch+' if method == 'PATCH' else ''}json",
            "host": urlsplit(self._world.endpoint.url).netloc,
        }
        request = Request(method, path, headers, b"" if body is None else json.dumps(body).encode())
        response = answer_safely(partial(self._stand_in.answer, server), request)
        answer = response.body.decode()
        with suppress(ValueError):
            answer = json.loads(answer)
        return {"status": response.status, "body": answer}

    def settle(self) -> None:
        wait_until("the controllers to rest", self._world.clock.is_idle)

    def register(
        self, cluster: str = "harvester-1", name: str = "hv", credential: bool = True
    ) -> Json:
        """As an administrator would by hand."""
        self._stand_in.start(cluster)
        site, target = self._world, self._world.clusters[cluster]
        labels = {"provider.cattle.io": "harvester"} if target.is_harvester else {}
        cluster_id = self._post("/v3/clusters", {"name": name, "labels": labels})["id"]
        token = f"/v3/clusterregistrationtokens/{cluster_id}:default-token"
        wait_until("the token", lambda: dig(self.request(token), "body", "manifestUrl"))
        url = self.request(token)["body"]["manifestUrl"]
        if target.is_harvester:
            self._add_dns_entry(target.api)
            setting = kinds.HARVESTER_SETTING.path("cluster-registration-url")
            target.api.call("PATCH", setting, {"value": url})
        else:
            settings.install(target, registration.manifest(site, urlsplit(url).path))
        wait_until("the agent", lambda: holds(site.local.get(kinds.CLUSTER, cluster_id), "Ready"))
        wants_credential = credential and target.is_harvester
        made = self._add_credential(cluster_id, name) if wants_credential else None
        return {"id": cluster_id, "credential": made}

    def expire(self, token: str) -> None:
        path = kinds.TOKEN.path(token.partition(":")[0])
        self._world.local.call("PATCH", path, {"expiresAt": timestamp(-1)})

    def rotate(self, id: str) -> None:
        with self._world.clock.passing:
            item = self._world.local.get(kinds.REGISTRATION, f"{id}/default-token")
            imports.store_token(self._world, item, random_name(54))

    def power_cut(self, vm: str, cluster: str = "harvester-1") -> None:
        """It stays off until it is started again."""
        api = self._world.clusters[cluster].api
        with self._world.clock.passing:
            halted = api.call("PATCH", kinds.VM.path(vm), {"spec": {"runStrategy": "Halted"}})
            self._world.hypervisor.stop(halted, cut_power=True)

    def _post(self, path: str, body: Json) -> Json:
        answer = self.request(path, method="POST", body=body)
        if answer["status"] >= 300:
            raise ValueError(f"POST {path}: {answer}")
        return answer["body"]

    def _add_dns_entry(self, api: kube.Api) -> None:
        endpoint, config = self._world.endpoint, api.get(kinds.CONFIG_MAP, corefile.REF)
        text = config["data"]["Corefile"]
        if not self._world.modes.public_dns and endpoint.host not in corefile.load(text).hosts:
            text = corefile.with_host(text, endpoint.address, endpoint.host)
            api.update(kinds.CONFIG_MAP, config, {"data": {"Corefile": text}})

    def _add_credential(self, cluster_id: str, name: str) -> str:
        content = self._post(f"/v3/clusters/{cluster_id}?action=generateKubeconfig", {})["config"]
        time.sleep(self._world.delays.cache)
        config = {"clusterId": cluster_id, "clusterType": "imported", "kubeconfigContent": content}
        body = {"name": name, "harvestercredentialConfig": config}
        return self._post("/v3/cloudcredentials", body)["id"]


def obey(stand_in: StandIn, lines: Iterable[str], send: Callable[[str], object]) -> None:
    commands = Commands(stand_in)
    for line in lines:
        try:
            fields = json.loads(line)
            name = fields.pop("do")
            if not re.fullmatch("[a-z][a-z-]*", name):
                raise ValueError(f"no command {name}")
            answer = getattr(commands, name.replace("-", "_"))(**fields) or {}
        except Exception as error:
            answer = {"error": f"{type(error).__name__}: {error}"}
        send(json.dumps(answer))
