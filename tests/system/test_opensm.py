"""Taking a fabric from the real OpenSM, and giving it back."""
from tests.system.case import SystemTest
from tests.system.fabric import wait_for
from tests.system.opensm import OpenSM


class Migration(SystemTest):
    def test_one_head_at_a_time(self):
        opensm = OpenSM(self.fabric, "head-a", sm_priority=5)
        opensm.start()
        opensm.await_log("SUBNET UP")
        lids = self.fabric.lids()

        pair = self.new_pair(sm_priority=10)
        pair.b.start()
        pair.b.await_mastership()
        opensm.await_log("Entering STANDBY state")
        pair.b.await_alarm("foreign_sm")

        opensm.kill()
        pair.a.start()
        self.assertEqual(pair.await_ready(), (pair.b, pair.a))
        self.assertEqual(self.fabric.lids(), lids)

    def test_roll_back(self):
        twin = self.new_single(sm_priority=5)
        twin.start()
        twin.await_mastership()
        lids = self.fabric.lids()

        # With a higher priority it would wait for ever for a TrapRepress, which ibsim discards.
        opensm = OpenSM(self.fabric, "head-b", sm_priority=1, honor_guid2lid_file="TRUE",
                        sminfo_polling_timeout=1500, polling_retry_number=1, log_flags=0x07)
        (opensm.folder / "guid2lid").write_text(twin.ctl("guid2lid").stdout)
        opensm.start()
        # ibsim never times out a poll that reaches a process as it exits, so stop between two.
        wait_for("the answer to OpenSM's first poll",
                 lambda: "Detected SM" in opensm.log().partition("Entering STANDBY state")[2])
        twin.stop()
        opensm.await_log("SUBNET UP")
        self.assertEqual(self.fabric.master_guid(), opensm.guid)
        self.assertEqual(self.fabric.lids(), lids)
