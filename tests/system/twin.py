"""The real daemons on a simulated fabric."""
from __future__ import annotations

import json
import signal
import socket
import subprocess
from typing import Any

from tests.system.fabric import BUILD, PATIENCE_S, Process, Site, wait_for


def reserve_address(fabric: Site) -> str:
    """A loopback port that a daemon can listen on, and that nobody else is given meanwhile."""
    holder = fabric.enter_context(socket.socket())
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind(("127.0.0.1", 0))
    return f"127.0.0.1:{holder.getsockname()[1]}"


class Twin:
    """One twinsm. `options` and `environment` may be changed before each start."""

    process: Process
    _is_expected = False  # to be running

    def __init__(self, fabric: Site, node: str, **options: object):
        self.fabric = fabric
        self.node = node
        self.guid = fabric.port_guid(node)
        self.folder = fabric.folder / node
        self.folder.mkdir(exist_ok=True)
        self.socket = self.folder / "control"
        self.environment: dict[str, str] = {}
        self.options: dict[str, object] = {
            "guid": self.guid,
            "state_dir": self.folder / "state",
            "control_socket": self.socket,
            "http_listen": reserve_address(fabric),
            # The defaults would be this machine's own OpenSM files.
            "partition_config_file": "(null)",
            "qos_policy_file": "(null)",
            "guid2lid_file": "(null)",
        } | fabric.options | options

    def write_config(self) -> None:
        (self.folder / "twinsm.conf").write_text(
            "".join(f"{name} {value}\n" for name, value in self.options.items()))

    def start(self, *flags: str) -> None:
        self.write_config()
        with open(self.folder / "log", "a") as log:
            self.process = self.fabric.spawn_on(
                self.node, [BUILD / "twinsm", "-F", self.folder / "twinsm.conf", *flags],
                self.environment, stdout=log, stderr=log)
        self._is_expected = True

    def is_running(self) -> bool:
        return self._is_expected and self.process.poll() is None

    def wait(self) -> int:
        status = self.process.wait(PATIENCE_S)
        self._is_expected = False
        self.fabric.forget(self.process)
        return status

    def kill(self) -> None:
        self.process.kill()
        self.wait()

    def stop(self) -> None:
        """Sanitizers report at exit, so this is where their findings fail a test."""
        if not self._is_expected:
            return
        self.process.terminate()
        self.resume()
        status = self.wait()
        assert status == 0, f"{self.node} exited with {status}"

    def hang(self) -> None:
        """Keep it short: ibsim stands still once some 200 MADs wait for one process."""
        self.process.send_signal(signal.SIGSTOP)

    def resume(self) -> None:
        self.process.send_signal(signal.SIGCONT)

    def log(self) -> str:
        return (self.folder / "log").read_text(errors="replace")

    def ctl(self, *words: str) -> subprocess.CompletedProcess[str]:
        return subprocess.run([BUILD / "twinsmctl", "-S", self.socket, *words], text=True,
                              capture_output=True, timeout=PATIENCE_S)

    def status(self) -> dict[str, Any]:
        """Empty while the daemon does not answer."""
        assert self.is_running(), f"{self.node} exited with {self.process.returncode}"
        return dict(json.loads(self.ctl("status", "--json").stdout or "{}"))

    def is_master(self) -> bool:
        """Master, and every host knows it."""
        status = self.status()
        return bool(status and status["self"]["role"] == "master" and status["hosts_moved"])

    def await_mastership(self) -> None:
        wait_for(f"{self.node} to be master", self.is_master)

    def await_alarm(self, name: str) -> None:
        wait_for(f"{name} on {self.node}",
                 lambda: any(alarm["name"] == name for alarm in self.status().get("alarms", [])))


class Pair:
    """Twins on head-a and head-b, with the same options."""

    def __init__(self, fabric: Site, **options: object):
        key = fabric.folder / "key"
        subprocess.run([BUILD / "twinsmctl", "keygen", key], check=True, capture_output=True)
        at_a, at_b = reserve_address(fabric), reserve_address(fabric)
        self.a = Twin(fabric, "head-a", ha_key_file=key, ha_listen=at_a, ha_peer=at_b, **options)
        self.b = Twin(fabric, "head-b", ha_key_file=key, ha_listen=at_b, ha_peer=at_a, **options)
        self.twins = (self.a, self.b)

    def start(self) -> tuple[Twin, Twin]:
        for twin in self.twins:
            twin.start()
        return self.await_ready()

    def await_ready(self) -> tuple[Twin, Twin]:
        """The master and the standby, once both say that the standby could take over."""
        def roles() -> tuple[Twin, Twin] | None:
            if not all(twin.status().get("ready") for twin in self.twins):
                return None
            return next((pair for pair in [(self.a, self.b), (self.b, self.a)]
                         if pair[0].is_master()), None)

        return wait_for("a ready pair", roles)

    def stop(self) -> None:
        for twin in self.twins:
            twin.stop()
