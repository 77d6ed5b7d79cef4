"""Bring-up and repair, as infiniband-diags see them."""
import re

from tests.system.case import SystemTest
from tests.system.fabric import wait_for
from tests.system.host import Host, gid_of, group


class Subnet(SystemTest):
    def setUp(self):
        super().setUp()
        self.twin = self.new_single()
        self.twin.start()
        self.twin.await_mastership()
        self.lids = self.fabric.lids()

    def spines_between(self, source, destination):
        try:
            trace = self.fabric.run("ibtracert", str(self.lids[source]),
                                    str(self.lids[destination]))
        except RuntimeError:
            return []
        return re.findall(r'"(spine\d)"', trace)

    def test_every_port_is_active_and_reachable(self):
        self.assertEqual(len(set(self.lids.values()) - {0}), 4 + 2 + 16)
        self.assertEqual(set(re.findall(r"(\w+)/ *LinkUp", self.fabric.run("iblinkinfo"))),
                         {"Active"})
        for node, lid in self.lids.items():
            self.assertIn(node, self.fabric.run("smpquery", "nodedesc", str(lid)))

    def test_sa_agrees_with_the_fabric(self):
        host = Host(self.fabric, "node2")
        self.assertEqual(host.path_to(gid_of(self.fabric.port_guid("node9"))), self.lids["node9"])
        self.assertIsNone(host.path_to(gid_of("0xdead")))
        self.assertIn("node9", self.fabric.run("saquery", "NR", str(self.lids["node9"])))

    def test_route_avoids_a_pulled_cable(self):
        [spine] = self.spines_between("node1", "node9")
        self.fabric.console(f'Unlink "{spine}"[3]')
        wait_for("another route", lambda: set(self.spines_between("node1", "node9")) - {spine})

    def test_host_keeps_its_lid_across_a_power_cycle(self):
        self.fabric.console('Clear "node9"')
        wait_for("the loss", lambda: self.twin.status()["fabric"]["adapters"] == 15)
        self.fabric.console('ReLink "node9"')
        wait_for("the same LIDs", lambda: self.fabric.lids() == self.lids)

    def test_restart_keeps_lids_and_mlids(self):
        host = Host(self.fabric, "node2")
        mlids = [host.join(group(n)) for n in (1, 2, 3)]
        self.twin.stop()
        self.twin.start()
        self.twin.await_mastership()
        self.assertEqual(self.fabric.lids(), self.lids)
        self.assertEqual([host.join(group(n)) for n in (3, 2, 1)], mlids[::-1])


class BackToBack(SystemTest):
    net = 'Hca 1 "head-a"\n[1] "head-b"[1]\n\nHca 1 "head-b"\n[1] "head-a"[1]\n'

    def test_fails_over_with_no_switch(self):
        master, standby = self.new_pair().start()
        master.kill()
        standby.await_mastership()
        for node in ("head-a", "head-b"):
            self.assertRegex(self.fabric.run("smpquery", "-D", "portinfo", "0", node=node),
                             r"LinkState:\.+Active")
