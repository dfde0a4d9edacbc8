"""The Proxmox stand-in on its own, spoken to as a careful or a careless client would."""

import hashlib
import json
import ssl
import subprocess
import sys
import tempfile
import time
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from proxmox_client import IMAGE_URL, KEY, Client, Refused, quote

STAND_IN = Path(__file__).parent.parent / "proxmox"
VM = "/nodes/pve/qemu"
INSTALLS_AGENT = """#cloud-config
packages: [qemu-guest-agent]
runcmd:
- [systemctl, start, qemu-guest-agent]
"""


class ApiTest(unittest.TestCase):
    def start(self, profile: str = "9") -> Client:
        directory = self.enterContext(tempfile.TemporaryDirectory())
        command = [sys.executable, "-B", STAND_IN, "--dir", directory, "--profile", profile]
        command += ["--time-scale", "0.002"]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        self.server = self.enterContext(subprocess.Popen(command, **pipes))
        self.greeting = json.loads(self.server.stdout.readline())
        self.addCleanup(lambda: self.assertEqual(self.control("state")["complaints"], []))
        return Client(*(self.greeting[key] for key in ("url", "ca", "token")))

    def control(self, do: str, **keys: object) -> object:
        print(json.dumps({"do": do, **keys}), file=self.server.stdin, flush=True)
        reply = json.loads(self.server.stdout.readline())
        self.assertIn("ok", reply)
        return reply["ok"]

    def refused(self, status: int | None, words: str) -> object:
        """No status stands for a task's failure."""
        return self.assertRaisesRegex(Refused, f"^{status or 'task'} .*{words}")

    def test_a_guests_life(self) -> None:
        pve = self.start()
        checksum = hashlib.sha256(b"hl lab cloud image\n").hexdigest()
        download = {"url": IMAGE_URL, "content": "import", "filename": "a.qcow2"}
        pve.post("/nodes/pve/storage/local/download-url", **download)
        with self.refused(None, "refusing to override"):
            pve.post("/nodes/pve/storage/local/download-url", **download)
        download |= {"checksum": checksum, "checksum-algorithm": "sha256"}
        pve.post("/nodes/pve/storage/local/download-url", **download)
        pve.post(
            VM,
            vmid=9000,
            scsi0="local-zfs:0,import-from=local:import/a.qcow2",
            ide2="local-zfs:cloudinit",
            net0="virtio,bridge=vmbr0",
            agent=1,
            serial0="socket",
            tags="B,a;b",
        )
        pve.post(f"{VM}/9000/template")
        pve.post("/pools", poolid="p")
        pve.post(f"{VM}/9000/clone", newid=100, name="one", pool="p")
        self.control("file", volid="local:snippets/a.yaml", text=INSTALLS_AGENT)
        settings = {"ipconfig0": "ip=192.168.1.9/24", "cicustom": "user=local:snippets/a.yaml"}
        pve.post(f"{VM}/100/config", memory=2048, sshkeys=quote(KEY), **settings)
        pve.put(f"{VM}/100/resize", disk="scsi0", size="8G")
        config = pve.get(f"{VM}/100/config")
        self.assertEqual((config["memory"], config["tags"]), ("2048", "a;b"))
        self.assertEqual(config["scsi0"], "local-zfs:base-9000-disk-0/vm-100-disk-0,size=8G")

        pve.post(f"{VM}/100/status/start")
        self.control("advance", seconds=60)
        links = pve.get(f"{VM}/100/agent/network-get-interfaces")["result"]
        (eth0,) = [link for link in links if link["name"] == "eth0"]
        self.assertEqual(eth0["ip-addresses"][0]["ip-address"], "192.168.1.9")
        # A user snippet replaces the generated data, and the host name with it.
        self.assertEqual(pve.get(f"{VM}/100/agent/get-host-name")["result"]["host-name"], "ubuntu")

        pve.post(f"{VM}/100/snapshot", snapname="before")
        pve.put(f"{VM}/100/config", cores=4, tags="c")
        self.assertIn({"key": "cores", "pending": 4}, pve.get(f"{VM}/100/pending"))
        pve.post("/nodes/pve/vzdump", vmid=100, storage="shared")
        self.assertEqual(pve.post("/nodes/holly/vzdump", vmid=100), "OK")
        pve.post(f"{VM}/100/snapshot/before/rollback")
        self.assertEqual(pve.get(f"{VM}/100/config")["tags"], "a;b")
        (archive,) = pve.get("/nodes/holly/storage/shared/content", content="backup")
        pve.post("/nodes/holly/qemu", vmid=101, archive=archive["volid"])
        self.assertEqual(pve.get("/nodes/holly/qemu/101/config")["tags"], "c")

        pve.post("/cluster/backup", id="nightly", schedule="mon..fri 02:30", vmid=100)
        with self.refused(None, "still in use by linked cloned"):
            pve.delete(f"{VM}/9000")
        for path in (f"{VM}/100", f"{VM}/9000", "/nodes/holly/qemu/101"):
            pve.delete(path, purge=1)
        pve.delete("/nodes/pve/storage/local/content/local:import/a.qcow2")
        pve.delete("/nodes/pve/storage/local/content/local:snippets/a.yaml")
        state = self.control("state")
        self.assertEqual((state["volumes"], state["jobs"]), ([archive["volid"]], {}))

    def test_a_container(self) -> None:
        pve, path = self.start(), "/nodes/pve/lxc"
        self.control("file", volid="local:vztmpl/d.tar.zst", text="")
        options = {"ostemplate": "local:vztmpl/d.tar.zst", "rootfs": "local-lvm:8"}
        with self.refused(403, "except nesting"):
            pve.post(path, vmid=100, features="keyctl=1", **options)
        pve.post(path, vmid=100, net0="name=eth0,bridge=vmbr1,ip=dhcp", **options)
        pve.post(f"{path}/100/status/start")
        with self.refused(500, "CT 100 already running"):
            pve.post(f"{path}/100/status/start")
        self.control("advance", seconds=10)
        self.assertEqual(pve.get(f"{path}/100/interfaces")[1]["inet"], "192.168.31.205/24")
        with self.refused(500, "qemu-server/100.conf' does not exist"):
            pve.get(f"{VM}/100/config")

    def test_careless_requests(self) -> None:
        pve = self.start()
        self.control("guest", vmid=100)
        for status, words, options in [
            (400, "got 'true'", {"onboot": "true"}),
            (400, "invalid urlencoded string", {"sshkeys": KEY}),
            (500, "SSH public key validation", {"sshkeys": quote("ssh-rsa nonsense")}),
            (400, "valid DNS name", {"name": "a_b"}),
            (400, "unicast", {"net0": "virtio=03:00:00:00:00:01"}),
            (400, "not defined in schema", {"colour": "red"}),
            (500, "only root can set 'args'", {"args": "-S"}),
            (500, "checksum mismatch", {"cores": 2, "digest": "0" * 40}),
        ]:
            with self.subTest(words), self.refused(status, words):
                pve.put(f"{VM}/100/config", **options)
        with self.refused(501, "Unexpected content"):
            pve.send("DELETE", f"{VM}/100", b"purge=1")
        with self.refused(501, "chunked"):
            pve.send("POST", "/pools", iter([b"poolid=p"]))
        with self.refused(400, "enumeration"):
            pve.upload([("content", "snippets")], "a.yaml", b"x")
        with self.refused(400, "checksum.*missing"):
            fields = [("content", "iso"), ("checksum", "0"), ("checksum-algorithm", "md5")]
            pve.upload(fields, "a.iso", b"x")
        pve.upload([("content", "iso")], "a b.iso", b"x")
        self.assertIn("pve/local:iso/a_b.iso", self.control("state")["volumes"])

    def test_credentials_on_an_old_version(self) -> None:
        pve = self.start("8.2")
        self.control("guest", vmid=100)
        pve.use_token(self.control("token", name="blind", without=["VM.Audit", "VM.Monitor"]))
        self.assertEqual(pve.get("/cluster/resources", type="vm"), [])
        with self.refused(403, r'\(/vms/100, VM.Monitor\) {"data": null}$'):
            pve.post(f"{VM}/100/agent/ping")
        ticket = pve.post("/access/ticket", username="root@pam", password=self.greeting["password"])
        pve.headers = {"Cookie": f"PVEAuthCookie={ticket['ticket']}"}
        with self.refused(401, "csrf"):
            pve.put(f"{VM}/100/config", args="-S")
        pve.headers["CSRFPreventionToken"] = ticket["CSRFPreventionToken"]
        pve.put(f"{VM}/100/config", args="-S")
        self.control("advance", seconds=7200)
        with self.refused(401, "Authentication failed"):
            pve.get("/version")
        fingerprint = self.control("new-certificate")
        leaf = ssl.PEM_cert_to_DER_cert(ssl.get_server_certificate((pve.host, pve.port)))
        self.assertEqual(hashlib.sha256(leaf).digest().hex(":").upper(), fingerprint)
        self.assertNotEqual(fingerprint, self.greeting["fingerprint"])

    def test_the_inventory_lags(self) -> None:
        pve = self.start()
        self.control("guest", vmid=100, name="old")
        self.control("set", time_scale=1000)
        pve.get("/version")
        self.control("edit", vmid=100, config={"name": "new", "tags": "t"})
        (listed,) = pve.get("/cluster/resources", type="vm")
        self.assertEqual((listed["name"], listed["tags"]), ("old", "t"))
        self.control("advance", seconds=10)
        self.assertEqual(pve.get("/cluster/resources", type="vm")[0]["name"], "new")

    def test_locks(self) -> None:
        pve = self.start()
        self.control("guest", vmid=9000, template=True)

        def clone(vmid: int) -> str:
            return pve.send("POST", f"{VM}/9000/clone", f"newid={vmid}&full=1".encode())

        for first, count, all_succeed in ((100, 3, True), (200, 30, False)):
            # Held, so that they all reach the storage at once.
            self.control("fault", name="task-hangs", type="qmclone")
            with ThreadPoolExecutor(4) as pool:
                upids = set(pool.map(clone, range(first, first + count)))
            self.control("settle")
            self.assertEqual(pve.get(f"{VM}/{first}/config")["lock"], "clone")
            with self.refused(None, f"lock-{first}.conf' - got timeout"):
                pve.delete(f"{VM}/{first}")
            self.control("set", time_scale=0.02)
            self.control("clear")
            time.sleep(0.2)
            self.control("set", time_scale=0.002)
            self.control("settle")
            ends = {task["exitstatus"] for task in self.control("tasks") if task["upid"] in upids}
            lock = "/var/lock/pve-manager/pve-storage-local-lvm"
            timeout = f"clone failed: can't lock file '{lock}' - got timeout"
            self.assertEqual(ends, {"OK"} if all_succeed else {"OK", timeout})

    def test_faults(self) -> None:
        pve = self.start("8.4")
        self.control("guest", vmid=9000, template=True)
        self.control("fault", name="task-dies")
        with self.refused(None, "unexpected status"):
            pve.post(f"{VM}/9000/clone", newid=100)
        with self.refused(None, r"VM is locked \(clone\)"):
            pve.delete(f"{VM}/100")
        self.control("fault", name="id-taken", on="holly")
        with self.refused(None, "File exists"):
            pve.post(f"{VM}/9000/clone", newid=101)
        self.control("fault", name="timeout-after-write")
        with self.refused(596, "Connection timed out"):
            pve.post("/pools", poolid="p")
        self.assertEqual(pve.get("/pools"), [{"poolid": "p"}])
        self.control("fault", name="node-down", node="holly")
        with self.refused(595, ""):
            pve.get("/nodes/holly/qemu/101/config")
        self.control("guest", vmid=102, running=True)
        self.control("fault", name="ignores-shutdown")
        with self.refused(None, "powerdown failed"):
            pve.post(f"{VM}/102/status/shutdown", timeout=5)
        pve.post(f"{VM}/102/status/shutdown", timeout=5, forceStop=1)
        self.assertEqual(pve.get(f"{VM}/102/status/current")["status"], "stopped")
