"""The simulated fabric behind the guest's adapters."""
import json
import subprocess
from pathlib import Path
from typing import Any

from tests.system.fabric import BUILD, PATIENCE_S, Process, Site

DEVICES = Path("/sys/class/infiniband")


class KernelFabric(Site):
    """The kernel has a device for each of `nodes`, by that name. firmware.c has the names."""

    def __init__(self, nodes: list[str], leaves: int, hosts_per_leaf: int):
        super().__init__()
        if not Path("/dev/sim_hca").exists():
            raise FileNotFoundError("these tests run only in the guest; use `tests/run kernel`")
        (self.folder / "firmware").mkdir()
        with open(self.folder / "firmware/log", "w") as log:
            self.firmware = self.spawn(
                [BUILD / "tests/kernel/firmware", str(leaves), str(hosts_per_leaf), *nodes],
                stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log)
        self.counts(nodes[0])  # the first answer comes once the devices are there

    def _ask(self, line: str) -> dict[str, int]:
        assert self.firmware.stdout
        print(line, file=self.firmware.stdin, flush=True)
        return dict(json.loads(self.firmware.stdout.readline()))

    def counts(self, node: str) -> dict[str, int]:
        """What the firmware has seen of that node."""
        return self._ask(node)

    def set(self, node: str, **settings: int) -> None:
        """See the table of settings in firmware.c."""
        for name, value in settings.items():
            self._ask(f"{node} {name} {int(value)}")

    def port(self, node: str, attribute: str) -> str:
        """What the kernel says of the node's port."""
        return (DEVICES / node / "ports/1" / attribute).read_text().strip()

    def port_guid(self, node: str) -> str:
        return f"{self.counts(node)['guid']:#018x}"

    def spawn_on(self, node: str, command: list[str | Path], environment: dict[str, str] = {},
                 **streams: Any) -> Process:
        """Every process sees every adapter, so the command must name its own."""
        return self.spawn(command, environment, **streams)

    def run(self, *command: str) -> str:
        """It must succeed."""
        return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True,
                              timeout=PATIENCE_S).stdout
