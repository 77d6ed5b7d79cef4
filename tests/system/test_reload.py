"""A reload is all or nothing, on both twins."""
import json
import signal

from tests.system.case import SystemTest
from tests.system.fabric import wait_for
from tests.system.host import Host

POLICY = "Default=0x7fff, ipoib: ALL=limited, SELF=full;\nblue=0x10: ALL=full;\n"
WIDER = POLICY + "red=0x20: ALL=full;\n"
TYPO = WIDER + "green=0x30, mtu=4096: ALL=ful\n"


class Reload(SystemTest):
    def setUp(self):
        super().setUp()
        self.pair = self.new_pair()
        for twin in self.pair.twins:
            twin.options["partition_config_file"] = twin.folder / "partitions.conf"
        self.write(POLICY, *self.pair.twins)
        self.master, self.standby = self.pair.start()

    def write(self, policy, *twins):
        for twin in twins:
            twin.options["partition_config_file"].write_text(policy)

    def assert_in_force(self, names, *twins):
        for twin in twins:
            rows = json.loads(twin.ctl("partitions", "--json").stdout)
            self.assertCountEqual([row["name"] for row in rows], ["Default", *names])

    def pkeys(self):
        return self.fabric.run("smpquery", "-D", "pkeys", "0")

    def test_new_policy_reaches_both_twins_and_the_hosts(self):
        self.write(WIDER, *self.pair.twins)
        self.assertIn("both twins", self.standby.ctl("reload").stdout)
        self.assert_in_force(["blue", "red"], *self.pair.twins)
        wait_for("the new P_Key", lambda: "0x8020" in self.pkeys())
        self.assertEqual(self.pair.await_ready(), (self.master, self.standby))

    def test_links_that_lag_are_named_and_retrained(self):
        for twin in self.pair.twins:
            twin.options["max_op_vls"] = 2
            twin.write_config()
        self.assertIn("max_op_vls will be in force on", self.standby.ctl("reload").stdout)
        wait_for("the alarm", lambda: "max_op_vls" in self.standby.ctl("status").stdout)
        self.assertRegex(self.standby.ctl("links", "--bad").stdout, "node5 .*must retrain")
        self.assertIn("no port", self.standby.ctl("retrain", "nobody").stderr)
        self.assertIn("Retrained 1 link, and left 0", self.master.ctl("retrain", "node5").stdout)
        retrain = self.master.ctl("retrain")
        self.assertEqual(retrain.returncode, 2, retrain.stderr)
        self.assertRegex(retrain.stdout, f"Left .*{self.master.node}: it is the master's own")
        self.assertEqual(self.pair.await_ready(), (self.master, self.standby))
        self.master.ctl("handover")
        self.assertEqual(self.standby.ctl("retrain").returncode, 0)
        wait_for("the alarm to end", lambda: "max_op_vls" not in self.standby.ctl("status").stdout)

    def test_typo_on_either_head_changes_nothing_even_after_a_takeover(self):
        for broken, sound in (self.pair.twins, reversed(self.pair.twins)):
            self.write(TYPO, broken)
            self.write(WIDER, sound)
            for twin in self.pair.twins:
                reload = twin.ctl("reload")
                self.assertEqual(reload.returncode, 1)
                self.assertIn(f"{broken.node}/partitions.conf:4", reload.stderr)
        self.assert_in_force(["blue"], *self.pair.twins)
        self.assertEqual(self.master.ctl("check").returncode, 0)
        self.assertEqual(self.master.ctl("check", "--all").returncode, 1)
        self.master.kill()
        self.standby.await_mastership()
        self.assert_in_force(["blue"], self.standby)
        self.assertIn("0x8010", self.pkeys())
        self.assertNotIn("0x8020", self.pkeys())

    def test_sighup_raises_an_alarm_until_the_file_is_mended(self):
        self.write(TYPO, self.standby)
        self.master.process.send_signal(signal.SIGHUP)
        self.master.await_alarm("reload_refused")
        self.write(WIDER, *self.pair.twins)
        for twin in self.pair.twins:
            twin.process.send_signal(signal.SIGHUP)
        for twin in self.pair.twins:
            wait_for("the alarm to end", lambda: not twin.status()["alarms"])
        self.assert_in_force(["blue", "red"], *self.pair.twins)

    def test_change_on_one_head_is_applied_to_both_and_named(self):
        self.write(WIDER, self.standby)
        self.assertRegex(self.standby.ctl("reload").stdout,
                         r"(?s)version 2:.*adds red \(0x0020\).*now differ in partition")
        self.assert_in_force(["blue", "red"], *self.pair.twins)
        check = self.master.ctl("check")
        self.assertEqual(check.returncode, 1)
        self.assertIn("are not in force, and would change partition_config_file", check.stdout)

        # logrotate sends this to the head whose files are older.
        self.master.process.send_signal(signal.SIGHUP)
        wait_for("the reload", lambda: "the new configuration is in force" in self.master.log())
        self.assert_in_force(["blue", "red"], *self.pair.twins)

    def test_standby_passes_on_no_more_than_a_frame_holds(self):
        self.write(WIDER + ("# " + "x" * 97 + "\n") * 35_000, self.standby)
        refusal = self.standby.ctl("reload")
        self.assertNotEqual(refusal.returncode, 0)
        self.assertIn("passes on at most 3 MiB", refusal.stdout + refusal.stderr)
        self.assert_in_force(["blue"], *self.pair.twins)

    def test_deleted_file_is_an_error(self):
        for twin in self.pair.twins:
            twin.options["partition_config_file"].unlink()
            for asked in self.pair.twins:
                self.assertIn("has gone missing", asked.ctl("reload").stderr)
        self.assert_in_force(["blue"], *self.pair.twins)

    def test_config_hides_keys_and_rolls_back(self):
        self.write(WIDER, *self.pair.twins)
        for twin in self.pair.twins:
            twin.options |= {"sa_key": "0x5ec2e7", "subnet_timeout": 17}
            twin.write_config()
        said = self.master.ctl("reload").stdout
        self.assertRegex(said, "(?s)subnet_timeout: 18 to 17.*sa_key: another key")
        shown = self.standby.ctl("config").stdout
        self.assertRegex(shown, "(?s)Version 2 .*subnet_timeout 17")
        for text in (said, shown, self.standby.ctl("config", "--json").stdout, self.master.log()):
            self.assertNotRegex(text, "5ec2e7|6210279")
        self.assertIn("removes red", self.standby.ctl("config", "rollback").stdout)
        self.assert_in_force(["blue"], *self.pair.twins)
        self.assertIn("not as in this head's files", self.master.ctl("config").stdout)
        self.assertIn("not in force: version 3 is", self.master.ctl("status").stdout)

    def test_dry_run_tells_and_changes_nothing(self):
        self.assertRegex(self.master.ctl("reload", "--dry-run").stdout, r"\ASAFE")
        self.write(WIDER.replace("blue=0x10", "green=0x30"), self.standby)
        self.assertRegex(self.standby.ctl("reload", "--dry-run").stdout,
                         r"(?s)\ANOT SAFE.*removes blue.*lose P_Key 0x0010.*gain P_Key 0x0020")
        self.assert_in_force(["blue"], *self.pair.twins)

    def test_dry_run_tells_of_a_changed_group_that_is_in_use(self):
        self.write(POLICY.replace("ipoib", "ipoib, rate=7"), self.master)
        self.assertRegex(self.master.ctl("reload", "--dry-run").stdout, r"\ASAFE")
        Host(self.fabric, "node1").join("ff12:401b:ffff::ffff:ffff")
        self.assertRegex(self.master.ctl("reload", "--dry-run").stdout,
                         r"(?s)\ANOT SAFE.*Groups +1 that are in use")

    def test_new_lmc_needs_force(self):
        for twin in self.pair.twins:
            twin.options["lmc"] = 1
            twin.write_config()
        self.assertIn("--force", self.standby.ctl("reload").stderr)
        self.assertEqual(self.standby.ctl("reload", "--dry-run").returncode, 1)
        plan = json.loads(self.standby.ctl("reload", "--dry-run", "--force", "--json").stdout)
        before = self.fabric.lids()
        self.assertIn("lmc: 0 to 1", self.standby.ctl("reload", "--force").stdout)
        self.assertEqual(self.pair.await_ready(), (self.master, self.standby))
        after = self.fabric.lids()
        self.assertEqual(sum(before[name] != after[name] for name in before), plan["lid_changes"])
        self.assertRegex(self.fabric.run("smpquery", "-D", "portinfo", "0"), r"LMC:\.+1")

    def test_option_that_takes_a_restart_is_refused(self):
        self.write(WIDER, *self.pair.twins)
        self.master.options["state_dir"] = self.master.folder / "elsewhere"
        self.master.write_config()
        self.assertIn("changing state_dir takes a restart", self.standby.ctl("reload").stderr)
        self.assert_in_force(["blue"], *self.pair.twins)

    def test_lone_twin_reloads_by_itself(self):
        self.standby.stop()
        self.write(WIDER, self.master)
        self.assertIn("on this twin", self.master.ctl("reload").stdout)
        self.assert_in_force(["blue", "red"], self.master)
