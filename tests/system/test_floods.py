"""One host floods the SA. Another is still served, memory is bounded, and nobody takes over."""
import itertools
import struct

from tests.system.case import SystemTest
from tests.system.fabric import fat_tree, memory_kib
from tests.system.host import MEMBER_RECORD, PATH_RECORD, SET, TO_CREATE, Host, Load, group

GET_TABLE = 0x12
GROWTH_ALLOWED_KIB = 16 << 10


class Floods(SystemTest):
    net = fat_tree(leaves=8, spines=4, hosts_per_leaf=8)

    def setUp(self):
        super().setUp()
        # What the sanitizer holds back of freed memory would pass for growth.
        self.fabric.environment["ASAN_OPTIONS"] += ":quarantine_size_mb=1"
        self.pair = self.new_pair()
        self.roles = self.pair.start()
        self.flooder = Host(self.fabric, "node2")
        self.bystander = Host(self.fabric, "node9")
        self.mgids = map(group, itertools.count(1))

    def serve_bystander(self):
        mgid = next(self.mgids)
        self.assertTrue(self.bystander.path_to(self.flooder.gid))
        self.bystander.join(mgid)
        self.bystander.leave(mgid)

    def withstand(self, flood):
        """`flood` returns when all of its requests have been answered."""
        before = [memory_kib(twin.process, "VmRSS") for twin in self.roles]
        bystander = Load(self.fabric, self.serve_bystander)
        flood()
        gap_ms = bystander.take_gap_ms()
        rounds = bystander.stop()
        growth = [memory_kib(twin.process, "VmHWM") - kib for twin, kib in zip(self.roles, before)]
        print(f"{rounds} rounds for the bystander, {gap_ms:.0f} ms at most; {growth} KiB more")
        self.assertLess(max(growth), GROWTH_ALLOWED_KIB)
        self.assertEqual(self.pair.await_ready(), self.roles)
        self.assertNotIn("stepped_down", self.roles[0].log())

    def test_path_queries(self):
        self.withstand(
            lambda: self.assertTrue(self.flooder.path_to(self.bystander.gid, times=50_000)))

    def test_whole_tables(self):
        """Each is 370 KB, so that together they are well past the port's allowance."""
        self.withstand(lambda: self.flooder.ask(GET_TABLE, PATH_RECORD, 0, b"", times=250))

    def test_joins(self):
        """With an MGID of zero, each asks for a new group."""
        record = struct.pack(">16x16sI4xH6xB3x", self.flooder.gid, 0x0B1B, 0xFFFF, 1)
        self.withstand(lambda: self.flooder.ask(SET, MEMBER_RECORD, TO_CREATE, record, times=5000))
        self.assertEqual(self.roles[0].log().count("mlids_exhausted"), 1)
