"""Exit codes and messages that need no instance."""

import json

from support import HDR, STATE, LabTest

INVALID = "launch failed: Invalid arguments supplied\n"
REFUSALS = [
    ("list --wide", 1, "Unknown option 'wide'"),
    ("launch -n a_b", 2, f"{INVALID}Invalid instance name supplied: a_b"),
    ("launch -n a-", 2, f"{INVALID}Invalid instance name supplied: a-"),
    ("launch -m 4096", 2, f"{INVALID}Invalid memory size value supplied: 4096."),
    ("launch -d 100M", 2, f"{INVALID}Invalid disk size value supplied: 100M."),
    ("launch -d 1.5GiB", 2, "launch failed: Requested disk (1610612736 bytes) below minimum"),
    *(
        (f"launch -m '{size}'", 1, f"{size} is not a valid memory size")
        for size in ("4Gi", "1T", "4 G", ".5G", "1.5")
    ),
    ("launch -c 0", 1, "Error: invalid CPU count '0', need a positive integer value."),
    ("launch --timeout 0", 1, "error: --timeout value has to be a positive integer"),
    ("launch release:9.99 -n a_b", 2, 'image matching "9.99" in remote "release".'),
    ("launch --network name=nowhere", 2, f"{INVALID}Invalid network options"),
    ("launch --cloud-init /etc/hosts", 1, "bad file: /etc/hosts\nPlease ensure that Multipass"),
    *(
        (f"{command} x", 2, f'{command} failed: {HDR}instance "x" does not exist')
        for command in ("info", "stop", "delete")
    ),
    ("exec x -- true", 2, f'exec failed: {HDR}instance "x" does not exist'),
    ("start x", 2, "start failed: instance(s) missing\nInstance 'x' does not exist."),
    ("delete", 1, "Name argument or --all is required"),
]
FAULTS = [
    ("daemon-down", "list", 2, "list failed: cannot connect to the multipass socket"),
    ("socket-denied", "list", 2, "list failed: multipass socket access denied"),
    ("unauthenticated", "list", 2, "list failed: The client is not authenticated"),
    ("index-unreachable", "launch", 2, 'launch failed: Remote "" is unknown or unreachable.'),
    ("disk-full", "launch", 2, "launch failed: Available disk ("),
    ("dialect-1.17", "launch --mem 1G", 1, "Unknown option 'mem'"),
]


class Refusals(LabTest):
    def test_bad_input(self) -> None:
        for arguments, code, message in REFUSALS:
            self.fails(f"multipass {arguments}", code, message)
        self.assertEqual(self.json("list"), {"list": []})

    def test_faults(self) -> None:
        for switch, arguments, code, message in FAULTS:
            self.ok(f"lab-fault clear && lab-fault set {switch}")
            self.fails(f"multipass {arguments}", code, message)

    def test_bad_yaml_is_refused_and_logged(self) -> None:
        self.fails("multipass launch --cloud-init -", 1, "Could not load cloud-init", stdin="a: [")
        last = (STATE / "multipass/calls.jsonl").read_text().splitlines()[-1]
        self.assertEqual(
            json.loads(last), {"argv": ["launch", "--cloud-init", "-"], "stdin": "a: ["}
        )

    def test_version_succeeds_without_the_daemon(self) -> None:
        self.ok("lab-fault set daemon-down --count 1")
        self.assertEqual(self.json("version"), {"multipass": "1.16.3"})
        self.assertEqual(self.json("version"), {"multipass": "1.16.3", "multipassd": "1.16.3"})

    def test_hang(self) -> None:
        self.ok("lab-fault set hang list && multipass networks")
        self.fails("timeout 1 multipass list", 124, "")
