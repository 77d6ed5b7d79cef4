"""Debian's OpenSM, as `tests/run install` unpacks it. Installing it would start it."""
import subprocess

from tests.system.fabric import PATIENCE_S, UNPACKED, Fabric, wait_for


class OpenSM:
    def __init__(self, fabric: Fabric, node: str, **options: object):
        self.fabric = fabric
        self.guid = fabric.port_guid(node)
        self.folder = fabric.folder / f"opensm-{node}"
        self.folder.mkdir(exist_ok=True)
        self.node = node
        options = {
            "guid": self.guid,
            "log_file": self.folder / "log",
            "force_log_flush": "TRUE",
            "dump_files_dir": self.folder,
            "partition_config_file": self.folder / "partitions.conf",
        } | options
        (self.folder / "log").touch()
        (self.folder / "opensm.conf").write_text(
            "".join(f"{name} {value}\n" for name, value in options.items()))

    def start(self) -> None:
        self.process = self.fabric.spawn_on(
            self.node, [UNPACKED / "usr/sbin/opensm", "-F", self.folder / "opensm.conf"],
            {"OSM_CACHE_DIR": str(self.folder), "OSM_TMP_DIR": str(self.folder)},
            stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)

    def log(self) -> str:
        return (self.folder / "log").read_text()

    def await_log(self, text: str) -> None:
        wait_for(f"OpenSM to log {text}", lambda: text in self.log())

    def kill(self) -> None:
        self.process.kill()
        self.process.wait(PATIENCE_S)
        self.fabric.forget(self.process)
