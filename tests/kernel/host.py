"""Real IPoIB hosts: each is one adapter's interface, in a network namespace of its own."""
import re
import signal
import subprocess
from pathlib import Path

from tests.kernel.fabric import KernelFabric
from tests.system.fabric import PATIENCE_S, wait_for


class Host:
    def __init__(self, fabric: KernelFabric, node: str):
        self.fabric = fabric
        self.node = node
        self.address = f"192.0.2.{node.removeprefix('node')}"
        guid = fabric.counts(node)["guid"].to_bytes(8).hex(":")
        interface = next(path.parent.name for path in Path("/sys/class/net").glob("*/address")
                         if guid in path.read_text())
        fabric.run("ip", "netns", "add", node)
        fabric.callback(fabric.run, "ip", "netns", "delete", node)
        fabric.run("ip", "link", "set", interface, "netns", node, "name", node)
        fabric.run(*self.command("sh", "-ec", f"""
            echo 0 >/proc/sys/net/ipv4/icmp_echo_ignore_broadcasts
            ip address add {self.address}/24 dev {node}
            ip link set {node} up
            ip route add 224.0.0.0/4 dev {node}"""))

    def command(self, *words: str) -> list[str]:
        return ["nsenter", f"--net=/run/netns/{self.node}", *words]

    def join(self, group: str) -> None:
        self.fabric.run(*self.command("ip", "address", "add", group, "dev", self.node,
                                      "autojoin"))

    def reaches(self, address: str, within_s: int = PATIENCE_S) -> bool:
        ping = self.command("ping", "-n", "-c1", "-i0.2", f"-w{within_s}", address)
        return not subprocess.run(ping, stdout=subprocess.DEVNULL).returncode


class Ping:
    """Fifty a second, from when it is made."""

    def __init__(self, host: Host, address: str):
        self.output = host.fabric.folder / f"ping-{host.node}-{address}"
        with open(self.output, "w") as output:
            self.process = host.fabric.spawn([*host.command("ping", "-nO", "-i0.02", address)],
                                             stdout=output)
        wait_for(f"an answer from {address}", self._answered)

    def _answered(self) -> set[int]:
        return set(map(int, re.findall(r"bytes from .*icmp_seq=(\d+) ", self.output.read_text())))

    def end(self) -> tuple[int, int]:
        """How many were sent and lost, up to one that is sent from now on and answered."""
        sent = max(map(int, re.findall(r"icmp_seq=(\d+)", self.output.read_text())))
        wait_for("one more answer", lambda: max(self._answered()) > sent + 1)
        self.process.send_signal(signal.SIGINT)
        answered = self._answered()
        return max(answered), max(answered) - len(answered)
