"""Taking a switch or a cable out for repair, with twinsmctl."""
from tests.system.case import SystemTest
from tests.system.fabric import wait_for
from tests.system.watching import rows


class Drain(SystemTest):
    def test_a_switch_is_drained_from_the_standby_and_undrained_while_absent(self):
        master, standby = self.new_pair().start()
        self.assertIn("can be unplugged", standby.ctl("drain", "spine1").stdout)
        for twin in master, standby:
            self.assertRegex(twin.ctl("drains").stdout, r"spine1 .* clear")
        self.assertIn("not drained already", standby.ctl("drain", "spine2").stderr)
        self.assertIn("hosts hang from it", standby.ctl("drain", "leaf2").stderr)
        self.assertIn("no port that is up", standby.ctl("drain", "spine9").stderr)
        self.assertIn("no drain of its own", standby.ctl("undrain", "spine1:1").stderr)
        self.fabric.console('Unlink "spine1"')
        master.kill()
        standby.await_mastership()
        wait_for("it to be absent", lambda: rows(standby, "drains")[0]["state"] == "absent")
        self.assertEqual(standby.status()["fabric"]["drains"], 1)
        self.assertIn("is undrained", standby.ctl("undrain", "spine1").stdout)
        self.assertEqual(rows(standby, "drains"), [])

    def test_a_cable_is_known_by_either_end(self):
        master, _ = self.new_pair().start()
        self.assertEqual(master.ctl("drain", "leaf2:5").returncode, 0)
        cable, = rows(master, "drains")
        self.fabric.console('Unlink "leaf2"[6]')
        master.await_alarm("drain_in_use")
        self.assertEqual(rows(master, "drains")[0]["state"], "in use")
        self.assertEqual(master.ctl("undrain", f"{cable['to']}:{cable['to_port']}").returncode, 0)
        self.assertEqual(rows(master, "drains"), [])
