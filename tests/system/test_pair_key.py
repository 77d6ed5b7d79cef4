"""The pair's key is replaced on a running pair."""
import shutil
import signal

from tests.system.case import SystemTest
from tests.system.fabric import wait_for


class PairKey(SystemTest):
    def setUp(self):
        super().setUp()
        self.pair = self.new_pair()
        self.old = self.pair.a.options["ha_key_file"]
        self.new = self.fabric.folder / "new-key"
        self.pair.a.ctl("keygen", self.new)
        for twin in self.pair.twins:
            twin.options["ha_key_file"] = shutil.copy(self.old, twin.folder / "key")
        self.master, self.standby = self.pair.start()

    def give(self, key, twin):
        shutil.copy(key, twin.options["ha_key_file"])

    def await_stage(self, stage, *twins):
        for twin in twins:
            wait_for(stage, lambda: twin.status().get("pair_key", {}).get("stage") == stage)

    def restart(self, twin):
        twin.stop()
        twin.start()
        master, _ = self.pair.await_ready()
        return master

    def test_heads_get_the_file_at_different_times(self):
        self.give(self.new, self.standby)
        self.assertRegex(self.master.ctl("reload").stdout, "Warning: the other twin has a new key")
        self.master.await_alarm("pair_key_half_replaced")
        self.assertEqual(self.master.ctl("check").returncode, 0)
        for twin in (self.standby, self.master):
            master = self.restart(twin)
        self.assertTrue(master.status()["last_takeover"]["quiet"])
        self.await_stage("new_here", self.standby)

        self.give(self.new, self.master)
        self.master.process.send_signal(signal.SIGHUP)
        self.await_stage("same", *self.pair.twins)
        for twin in self.pair.twins:
            wait_for("the alarm to end", lambda: not twin.status()["alarms"])
            self.assertNotIn("peer_key_differs", twin.log())
            for key in (self.old, self.new):
                self.assertNotIn(key.read_text()[:16], twin.log() + str(twin.status()))

    def test_reload_speaks_of_the_key_only_while_it_changes(self):
        self.assertNotIn("key", self.master.ctl("reload").stdout)
        self.give(self.new, self.master)
        for _ in range(2):
            self.assertIn("Warning: this twin has a new key", self.master.ctl("reload").stdout)
        self.give(self.new, self.standby)
        self.assertIn("Pair key: both twins hold the", self.master.ctl("reload").stdout)
        self.await_stage("same", *self.pair.twins)
        for twin in self.pair.twins:
            self.assertNotIn("key", twin.ctl("reload").stdout)

    def test_restarts_alone_retire_the_old_key(self):
        for twin in self.pair.twins:
            self.give(self.new, twin)
        for twin in (self.standby, self.master):
            master = self.restart(twin)
        self.assertTrue(master.status()["last_takeover"]["quiet"])
        self.await_stage("same", *self.pair.twins)

        self.master.stop()
        shutil.rmtree(self.master.options["state_dir"])
        self.give(self.old, self.master)
        self.master.start()
        wait_for("the refusal", lambda: "peer_key_differs" in self.standby.log())
        self.assertFalse(self.standby.status()["peer_heard"])

    def test_bad_file_changes_nothing_and_another_path_serves(self):
        self.give(self.new, self.master)
        self.standby.options["ha_key_file"].write_text("abc\n")
        for twin in self.pair.twins:
            self.assertRegex(twin.ctl("reload").stderr, "nothing has changed.*64 hexadecimal")
        self.standby.options["ha_key_file"].unlink()
        self.assertIn("cannot read the key file", self.master.ctl("reload").stderr)
        for twin in self.pair.twins:
            self.assertEqual(twin.status()["pair_key"]["stage"], "same")
            twin.options["ha_key_file"] = self.new
            twin.write_config()
        self.assertIn("Pair key: both twins hold the", self.master.ctl("reload").stdout)
        self.await_stage("same", *self.pair.twins)
