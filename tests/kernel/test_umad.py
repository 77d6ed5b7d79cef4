"""The daemon on Linux's own ib_umad, in what ibsim does otherwise or not at all."""
import re
import subprocess

from tests.kernel.case import KernelTest
from tests.kernel.fabric import DEVICES
from tests.system.fabric import wait_for
from tests.system.twin import Twin

ACTIVE = "4: ACTIVE"
IS_SM = 0x2


def counter(twin: Twin, name: str) -> int:
    return int(twin.status()["counters"][name])


def umad_number(twin: Twin) -> str:
    return next(path.parent.name for path in DEVICES.parent.glob("infiniband_mad/umad*/ibdev")
                if path.read_text().strip() == twin.node)


def saquery(node: str, *words: str) -> list[str]:
    return ["saquery", "-C", node, "-t", "30000", *words]


class Tables(KernelTest):
    leaves, hosts_per_leaf = 8, 12
    nodes = ["node1", "node50"]
    lids = range(1, leaves * hosts_per_leaf + leaves + 2 + 1)  # hosts, leaves and two spines

    def setUp(self) -> None:
        super().setUp()
        self.master, self.standby = self.new_pair().start()

    def node_lids(self, node: str) -> list[int]:
        records = self.fabric.run(*saquery(node, "NodeRecord"))
        return sorted(map(int, re.findall(r"\tlid\.+(\d+)", records)))

    def test_large_tables_come_whole(self) -> None:
        records = self.fabric.run(*saquery("node1", "PathRecord"))
        paths = re.findall(r"\tdlid\.+(\d+)\s+slid\.+(\d+)", records)
        self.show(paths=len(paths), segments=self.fabric.counts("node1")["segments"])
        self.assertTrue(sorted((int(to), int(at)) for to, at in paths)
                        == [(to, at) for to in self.lids for at in self.lids])
        for node in ("node50", self.master.node, self.standby.node):
            self.assertEqual(self.node_lids(node), list(self.lids))
        self.assertEqual(self.fabric.run(*saquery("node1", "ServiceRecord")), "")
        self.assertEqual(counter(self.master, "sa_tables_abandoned"), 0)

    def start_stalled_table(self) -> None:
        self.fabric.set("node1", acks=3)
        self.fabric.spawn([*saquery("node1", "PathRecord")], stdout=subprocess.DEVNULL,
                          stderr=subprocess.DEVNULL)
        wait_for("the first segments", lambda: self.fabric.counts("node1")["segments"])

    def test_a_client_that_stops_acknowledging_harms_only_itself(self) -> None:
        self.start_stalled_table()
        self.assertEqual(self.node_lids("node50"), list(self.lids))
        self.assertEqual(counter(self.master, "sa_tables_abandoned"), 0)
        abandoned = wait_for("the kernel to give up",
                             lambda: counter(self.master, "sa_tables_abandoned"), pause_s=0.5)
        self.show(abandoned=abandoned, segments=self.fabric.counts("node1")["segments"])
        self.fabric.set("node1", acks=1 << 30)
        self.assertEqual(self.node_lids("node1"), list(self.lids))
        self.assertEqual(self.master.ctl("check").returncode, 0)
        self.assertNotIn("mad_send_failed", self.master.log())

    def test_a_master_stops_in_the_middle_of_a_table(self) -> None:
        self.start_stalled_table()
        self.master.stop()
        self.standby.await_mastership()
        self.assertEqual(self.node_lids("node50"), list(self.lids))


class ZeroHop(KernelTest):
    """Linux serves such an SMP inside write(), and starts no timer for it."""

    nodes = []
    pair_options = {"master_sm_lid": 1000, "m_key": "0x1234", "m_key_protection_level": 2}

    def assert_holds_the_lid(self, node: str) -> None:
        port = [self.fabric.port(node, name) for name in ("state", "lid", "sm_lid")]
        self.assertEqual(port, [ACTIVE, hex(1000), hex(1000)])

    def test_a_master_sets_its_own_port(self) -> None:
        pair = self.new_pair()
        master, standby = pair.start()
        self.assert_holds_the_lid(master.node)
        self.assertEqual(self.fabric.counts(standby.node)["local_sets"], 0)
        master.kill()
        standby.await_mastership()
        self.assert_holds_the_lid(standby.node)
        self.assertNotEqual(self.fabric.port(master.node, "lid"), hex(1000))
        sets = [self.fabric.counts(twin.node)["local_sets"] for twin in (master, standby)]
        self.show(sets_at_bring_up=sets[0], sets_at_takeover=sets[1])
        self.assertTrue(all(sets))

    def test_smps_that_are_never_heard_of_are_sent_again(self) -> None:
        twin = self.new_pair().a
        self.fabric.set(twin.node, mute=True)
        twin.start()
        # More than a twin keeps outstanding.
        wait_for("unanswered SMPs", lambda: self.fabric.counts(twin.node)["local_unanswered"] > 40)
        self.fabric.set(twin.node, mute=False)
        twin.await_mastership()
        self.assert_holds_the_lid(twin.node)


class Removal(KernelTest):
    """As when the driver is unloaded, or resets the adapter."""

    nodes = ["node1"]

    def setUp(self) -> None:
        super().setUp()
        self.pair = self.new_pair()
        self.master, self.standby = self.pair.start()

    def remove(self, twin: Twin) -> None:
        self.fabric.set(twin.node, present=False)
        # Not its status, which has the other twin's alarms too.
        wait_for("the alarm", lambda: "alarm_raised: adapter_lost" in twin.log())
        self.assertFalse(twin.status()["self"]["port_up"])
        wait_for("the kernel to let go", lambda: not (DEVICES / twin.node).exists())

    def assert_pair_works(self) -> Twin:
        """Returns who was master, before it hands over."""
        master, standby = self.pair.await_ready()
        for twin in self.pair.twins:
            self.assertNotIn("adapter_lost", [alarm["name"] for alarm in twin.status()["alarms"]])
            self.assertTrue(int(self.fabric.port(twin.node, "cap_mask"), 16) & IS_SM)
        self.assertEqual(master.ctl("handover").returncode, 0)
        self.assertEqual(self.pair.await_ready(), (standby, master))
        self.assertIn("head-b", self.fabric.run(*saquery("node1", "NodeRecord")))
        return master

    def test_of_the_master(self) -> None:
        self.remove(self.master)
        self.standby.await_mastership()
        self.fabric.set(self.master.node, present=True)
        self.assertIs(self.assert_pair_works(), self.standby)
        self.assertEqual(self.fabric.counts("node1")["times_told"], 0)

    def test_of_the_standby(self) -> None:
        self.remove(self.standby)
        wait_for("check to fail", lambda: self.master.ctl("check").returncode)
        self.fabric.set(self.standby.node, present=True)
        self.assertIs(self.assert_pair_works(), self.master)

    def test_of_both_which_return_under_each_others_numbers(self) -> None:
        twins = sorted(self.pair.twins, key=umad_number)
        numbers = [umad_number(twin) for twin in twins]
        for twin in twins:
            self.remove(twin)
        for twin in reversed(twins):
            self.fabric.set(twin.node, present=True)
        self.assertEqual([umad_number(twin) for twin in reversed(twins)], numbers)
        self.assert_pair_works()
