"""What every system test starts from."""
import sys
import unittest

from tests.system.fabric import Fabric, fat_tree
from tests.system.twin import Pair, Twin


class SystemTest(unittest.TestCase):
    """Each test has a fabric of its own. ctest shows the logs only of those that fail."""

    net = fat_tree()
    # Long enough that a loaded machine does not pass for a hang.
    pair_options: dict[str, object] = {"ha_dead_after_ms": 1500}

    def setUp(self) -> None:
        self.fabric = Fabric(self.net)
        self.addCleanup(self.fabric.close)
        self.addCleanup(self._print_logs)

    def _print_logs(self) -> None:
        for log in sorted(self.fabric.folder.glob("*/log")):
            print(f"--- {log.parent.name}\n{log.read_text(errors='replace')}", file=sys.stderr)

    def new_pair(self, **options: object) -> Pair:
        """Not yet started. Whichever twin runs at the test's end must then exit cleanly."""
        pair = Pair(self.fabric, **self.pair_options | options)
        self.addCleanup(pair.stop)
        return pair

    def new_single(self, node: str = "head-a", **options: object) -> Twin:
        """The same, for a manager with no peer."""
        twin = Twin(self.fabric, node, **options)
        self.addCleanup(twin.stop)
        return twin
