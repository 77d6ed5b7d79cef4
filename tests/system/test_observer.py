"""An observer beside the real OpenSM."""
import json

from tests.system.case import SystemTest
from tests.system.fabric import wait_for
from tests.system.opensm import OpenSM


class Observer(SystemTest):
    def test_on_the_port_of_opensm(self):
        opensm = OpenSM(self.fabric, "head-a")
        opensm.start()
        opensm.await_log("SUBNET UP")
        twin = self.new_single("head-a", observe_only="TRUE")
        twin.start()
        wait_for("the master", lambda: twin.status().get("master_guid") == opensm.guid)
        twin.stop()
        self.assertEqual(self.fabric.master_guid(), opensm.guid)

    def test_beside_opensm(self):
        opensm = OpenSM(self.fabric, "head-b", sm_priority=1, subnet_prefix="0xfe80000000000012")
        opensm.start()
        opensm.await_log("SUBNET UP")
        twin = self.new_single(sm_priority=15, sweep_interval=1, link_counter_interval_s=1,
                               ha_peer="127.0.0.1:1")
        twin.start("-I")
        wait_for("the master", lambda: twin.status().get("master_guid") == opensm.guid)
        self.assertFalse(twin.status()["paired"])
        self.assertIn("ONLY OBSERVES", twin.ctl("status").stdout)
        self.assertEqual(twin.ctl("check").returncode, 1)

        def is_reachable() -> bool:
            answer = twin.ctl("path", "node1", "node9", "--json").stdout
            return bool(answer and json.loads(answer)["reachable"])

        wait_for("a path", is_reachable)
        for command in ["errors", "sweep", "reload", "guid2lid", "links", "quarantine clear"]:
            self.assertEqual(twin.ctl(*command.split()).returncode, 0, command)
        for command in ["handover", "drill", "retrain", "sweep --reroute"]:
            done = twin.ctl(*command.split())
            self.assertNotEqual(done.returncode, 0, command)
            self.assertIn("only observes", done.stdout + done.stderr, command)
        wait_for("error counters", lambda: twin.status()["counters"]["port_error_readings"])

        self.fabric.console('Unlink "node9"')
        wait_for("the host to leave", lambda: "node9" not in twin.ctl("nodes").stdout)
        self.fabric.console('ReLink "node9"')
        wait_for("the host to return", is_reachable)

        opensm.kill()
        twin.await_alarm("no_master")
        self.assertEqual(twin.ctl("check").returncode, 2)
        self.assertEqual(twin.status()["counters"]["mad_withheld"], 0)
        twin.stop()

        # The first start as an SM is still guarded.
        del twin.options["ha_peer"]
        twin.start()
        self.assertEqual(twin.wait(), 3)
