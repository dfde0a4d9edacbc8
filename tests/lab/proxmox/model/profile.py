"""How the versions of Proxmox VE differ."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Profile:
    version: str
    schema_file: str

    @property
    def release(self) -> tuple[int, ...]:
        return tuple(map(int, self.version.split(".")[:2]))

    @property
    def is_9(self) -> bool:
        return self.release >= (9, 0)

    @property
    def has_message_in_errors(self) -> bool:
        return self.release >= (8, 4)

    @property
    def imports_images(self) -> bool:
        return self.release >= (8, 4)

    @property
    def body_limit(self) -> int:
        return (512 if self.release >= (8, 4) else 64) * 1024


PROFILES = {
    "9": Profile("9.1.1", "pve-api.json"),
    "8.4": Profile("8.4.14", "pve-api-8.json"),
    "8.2": Profile("8.2.7", "pve-api-8.json"),
}
