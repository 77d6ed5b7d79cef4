"""The installed package's twins, as the guest's systemd runs them."""
import json
import os
import shutil
import signal
import subprocess
from pathlib import Path
from typing import Any

from tests.system.fabric import PATIENCE_S, Site, wait_for
from tests.system.twin import Pair, Twin, reserve_address

CONFIGS = Path("/etc/twinsm")
STORES = Path("/var/lib/twinsm")


def attempt(*command: str | Path) -> subprocess.CompletedProcess[str]:
    return subprocess.run(command, text=True, capture_output=True, timeout=PATIENCE_S)


def run(*command: str | Path) -> str:
    """It must succeed."""
    result = attempt(*command)
    assert not result.returncode, f"{command}: {result.stdout}{result.stderr}"
    return result.stdout.strip()


class Service(Twin):
    """twinsm.service, or that instance of twinsm@.service. The unit is as the package has it."""

    def __init__(self, fabric: Site, node: str, instance: str = "", **options: object):
        super().__init__(fabric, node, **options)
        self.unit = f"twinsm@{instance}.service" if instance else "twinsm.service"
        self.config = CONFIGS / f"{instance or 'twinsm'}.conf"
        self.socket = Path(f"/run/twinsm/{instance or 'twinsm'}.sock")
        self.state_dir = STORES / instance
        self.options = {"guid": self.guid} | options
        self._since = run("journalctl", "-n1", "--show-cursor").rpartition("-- cursor: ")[2]

    def write_config(self) -> None:
        self.config.write_text("".join(f"{name} {value}\n" for name, value in self.options.items()))

    def property(self, name: str) -> str:
        return run("systemctl", "show", "--value", "--property", name, self.unit)

    def pid(self) -> int:
        return int(self.property("MainPID"))

    def start(self, *flags: str) -> None:
        self.write_config()
        run("systemctl", "start", *flags, self.unit)

    def is_running(self) -> bool:
        return self.pid() != 0

    def _signal(self, number: int) -> None:
        pid = self.pid()
        assert pid, f"{self.unit} is not running"
        os.kill(pid, number)

    def kill(self) -> None:
        self._signal(signal.SIGKILL)

    def hang(self) -> None:
        self._signal(signal.SIGSTOP)

    def resume(self) -> None:
        self._signal(signal.SIGCONT)

    def stop(self) -> None:
        if self.property("ActiveState") != "inactive":
            run("systemctl", "stop", self.unit)
            assert self.property("Result") == "success", f"{self.unit} failed"

    def log(self) -> str:
        return run("journalctl", "--output=cat", "--after-cursor", self._since, "-u", self.unit)

    def await_log(self, text: str) -> str:
        """The first line that has it."""
        return wait_for(f"{text!r} in the journal", lambda: next(
            (line for line in self.log().splitlines() if text in line), None), pause_s=0.5)

    def ctl(self, *words: str) -> subprocess.CompletedProcess[str]:
        return attempt("twinsmctl", "-S", self.socket, *words)

    def status(self) -> dict[str, Any]:
        return dict(json.loads(self.ctl("status", "--json").stdout or "{}"))


class ServicePair(Pair):
    """One guest has both heads, so head-a has the plain unit and head-b an instance."""

    a: Service
    b: Service

    def __init__(self, fabric: Site, **options: object):
        CONFIGS.mkdir()
        fabric.callback(shutil.rmtree, CONFIGS)
        options["ha_key_file"] = CONFIGS / "pair.key"
        run("twinsmctl", "keygen", CONFIGS / "pair.key")
        at_a, at_b = reserve_address(fabric), reserve_address(fabric)
        self.a = Service(fabric, "head-a", "", ha_listen=at_a, ha_peer=at_b, **options)
        self.b = Service(fabric, "head-b", "b", ha_listen=at_b, ha_peer=at_a, **options)
        self.twins = (self.a, self.b)
