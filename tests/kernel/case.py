"""What every test in the guest starts from."""
import sys
import unittest

from tests.kernel.fabric import KernelFabric
from tests.system.twin import Pair


class KernelTest(unittest.TestCase):
    """Each test has a fabric of its own, and the logs are shown if it fails."""

    leaves, hosts_per_leaf = 4, 3
    # Besides the heads, the nodes that the kernel drives.
    nodes = ["node1", "node5", "node9"]
    pair_options: dict[str, object] = {}

    def setUp(self) -> None:
        self.fabric = self.enterContext(
            KernelFabric(["head-a", "head-b", *self.nodes], self.leaves, self.hosts_per_leaf))
        self.addCleanup(self._print_logs)

    def tearDown(self) -> None:
        self.assertEqual(self.fabric.counts("head-a")["illegal_sets"], 0)

    def _print_logs(self) -> None:
        for log in sorted(self.fabric.folder.glob("*/log")):
            print(f"--- {log.parent.name}\n{log.read_text(errors='replace')}", file=sys.stderr)

    def new_pair(self, **options: object) -> Pair:
        """Not yet started. Whichever twin runs at the test's end must then exit cleanly."""
        # The guest's clock runs on while it waits for a file from a busy machine.
        pair = Pair(self.fabric, **{"ha_dead_after_ms": 1000} | self.pair_options | options)
        self.addCleanup(pair.stop)
        return pair

    def show(self, **figures: object) -> None:
        """On the console, even if the test passes."""
        text = ", ".join(f"{name.replace('_', ' ')} {value}" for name, value in figures.items())
        print(f"\n    {text} ... ", end="", file=sys.__stderr__, flush=True)
