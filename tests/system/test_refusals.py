"""What an administrator gets wrong on the first day."""
from tests.system.case import SystemTest
from tests.system.fabric import wait_for


class Refusals(SystemTest):
    def assert_refused(self, twin, cause):
        twin.start()
        self.assertEqual(twin.wait(), 1)
        self.assertRegex(twin.log(), cause)

    def test_bad_config_line(self):
        self.assert_refused(self.new_single(sm_priority=16), r"twinsm.conf:\d+: sm_priority")

    def test_missing_port(self):
        twin = self.new_single(guid="0x1234")
        self.assert_refused(twin, f"0x0000000000001234.*{twin.guid}")

    def test_missing_key_file(self):
        twin = self.new_pair().a
        twin.options["ha_key_file"].unlink()
        self.assert_refused(twin, "key.*No such file")

    def test_state_dir_in_use(self):
        first = self.new_single()
        first.start()
        first.await_mastership()
        self.assert_refused(self.new_single("head-b", state_dir=first.options["state_dir"]),
                            "another twinsm is using it")

    def test_peer_with_another_key(self):
        pair = self.new_pair()
        pair.a.start()
        pair.a.await_mastership()
        pair.b.options["ha_key_file"] = key = self.fabric.folder / "other-key"
        pair.b.ctl("keygen", key)
        pair.b.start()
        wait_for("the refusal", lambda: "peer_key_differs" in pair.a.log())
        self.assertNotEqual(pair.a.ctl("check").returncode, 0)
        self.assertTrue(pair.a.is_running() and pair.b.is_running())
