"""twinsmctl drill. tests/sim/test_drill.c has the ways in which one fails."""
import json
import signal
import subprocess

from tests.system.case import SystemTest
from tests.system.fabric import BUILD, wait_for
from tests.system.host import Host, Load, group


class Drill(SystemTest):
    def setUp(self):
        super().setUp()
        self.pair = self.new_pair(ha_dead_after_ms=1000)
        self.master, self.standby = self.pair.start()

    def begin(self, twin, *flags):
        """Returns when the failover has begun."""
        drill = self.fabric.spawn([BUILD / "twinsmctl", "-S", twin.socket, "drill", *flags],
                                  stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        self.assertIn("... failing over\n", drill.stderr)
        return drill

    def test_passes_from_either_head_while_groups_come_and_go(self):
        host, numbers = Host(self.fabric, "node2"), iter(range(2, 10**6))
        host.join(group(1))

        def churn():
            number = next(numbers)
            host.join(group(number + 1))
            host.leave(group(number))

        load = Load(self.fabric, churn)
        drill = self.standby.ctl("drill", "--and-back", "--json")
        load.stop()
        self.assertEqual(drill.returncode, 0, drill.stdout)
        report = json.loads(drill.stdout)
        for leg in (report, report["back"]):
            self.assertEqual(leg["verdict"], "PASS")
            self.assertEqual(leg["checks"]["lids"]["checked"], len(self.fabric.lids()))
            self.assertGreater(leg["checks"]["groups"]["withdrawn"], 0)
        self.assertTrue(self.master.is_master())

    def test_crash_and_hang_are_detected_as_such(self):
        for mode, cause, heir in (("crash", "crash", self.standby),
                                  ("hang", "silence", self.master)):
            drill = self.master.ctl("drill", "--mode", mode)
            self.assertRegex(drill.stdout, rf"(?m)^PASS \({mode}\)")
            self.assertEqual(heir.status()["last_takeover"]["cause"], cause)

    def test_dry_run_changes_nothing(self):
        drill = self.standby.ctl("drill", "--dry-run")
        self.assertEqual(drill.returncode, 0)
        self.assertRegex(drill.stdout, f"^READY.*from {self.master.node}.*to {self.standby.node}")
        self.assertTrue(self.master.is_master())
        self.assertIsNone(self.master.status()["last_drill"])

    def test_refuses_with_the_reason(self):
        self.standby.stop()
        self.assertRegex(self.master.ctl("drill").stdout, "^REFUSED.*the other twin")
        self.standby.options["sm_key"] = 7
        self.standby.start()
        self.master.await_alarm("config_mismatch")
        for twin in self.pair.twins:
            wait_for("the standby to be current", lambda: "sm_key" in twin.ctl("check").stdout)
            drill = twin.ctl("drill")
            self.assertEqual(drill.returncode, 2)
            self.assertRegex(drill.stdout, "^REFUSED.*sm_key")

    def test_fails_if_a_host_is_lost_and_keeps_the_result(self):
        lost = self.fabric.port_guid("node5")
        drill = self.begin(self.master, "--mode", "crash")
        self.fabric.console('Unlink "node5"')
        self.assertRegex(drill.stdout.read(), f"{lost}.? no longer answers")
        self.assertEqual(drill.wait(), 1)
        self.master.stop()
        self.master.start()
        for twin in self.pair.await_ready():
            self.assertRegex(twin.ctl("status").stdout, r"Last drill.*FAIL \(crash\)")

    def test_goes_on_without_its_client(self):
        self.begin(self.master, "--mode", "crash").send_signal(signal.SIGINT)
        self.assertIn("a drill is under way", self.master.ctl("handover").stderr)
        result = wait_for("the result", lambda: self.master.status()["last_drill"])
        self.assertTrue(result["passed"])
        self.assertEqual(self.pair.await_ready(), (self.standby, self.master))

    def test_death_of_its_runner_leaves_one_master(self):
        drill = self.begin(self.master, "--mode", "hang")
        self.master.kill()
        self.assertEqual(drill.wait(), 1)
        self.standby.await_mastership()
        self.master.start()
        self.assertEqual(self.pair.await_ready(), (self.standby, self.master))
        wait_for("the drill to be given up", lambda: not self.standby.status()["drill_running"])
        self.assertFalse(self.standby.status()["last_drill"]["passed"])

    def test_sigterm_ends_it(self):
        drill = self.begin(self.master, "--mode", "hang")
        self.master.stop()
        self.assertEqual(drill.wait(), 1)
        self.standby.await_mastership()
