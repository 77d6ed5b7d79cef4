"""Each way of losing the master, with the default ha_dead_after_ms, so it needs an idle machine.

ibsim's hosts cannot reregister: tests/sim judges that.
"""
from tests.system.case import SystemTest
from tests.system.host import Host, group


class Repointing(SystemTest):
    pair_options = {}

    def setUp(self):
        super().setUp()
        self.pair = self.new_pair()
        self.master, self.standby = self.pair.start()
        self.hosts = [Host(self.fabric, node) for node in ("node2", "node7", "node12")]
        self.mlids = {(host, group(n)): host.join(group(n))
                      for host in self.hosts for n in range(1, 5)}
        self.before = self.snapshot()

    def snapshot(self):
        return self.fabric.lids(), self.fabric.routes()

    def assert_taken_over(self, cause):
        self.standby.await_mastership()
        self.assertEqual(self.fabric.master_guid(), self.standby.guid)
        takeover = self.standby.status()["last_takeover"]
        self.assertEqual((takeover["cause"], takeover["quiet"]), (cause, True))
        self.assertEqual({(host, mgid): host.mlid_of(mgid) for host, mgid in self.mlids},
                         self.mlids)
        self.assertIsNone(self.hosts[0].mlid_of(group(5)))
        self.assertEqual(self.snapshot(), self.before)

    def assert_roles_swapped(self):
        self.assertEqual(self.pair.await_ready(), (self.standby, self.master))

    def test_crash_and_return_as_standby(self):
        self.master.kill()
        self.assert_taken_over("crash")
        self.standby.await_alarm("no_standby")
        self.master.start()
        self.assert_roles_swapped()

    def test_handover(self):
        self.assertEqual(self.master.ctl("handover").returncode, 0)
        self.assert_taken_over("handover")
        self.assert_roles_swapped()

    def test_sigterm_hands_over(self):
        self.master.stop()
        self.assert_taken_over("handover")

    def test_hang_and_resume(self):
        self.master.hang()
        self.standby.await_mastership()
        self.master.resume()
        self.assert_roles_swapped()
        self.assert_taken_over("silence")


class MovingLid(Repointing):
    pair_options = {"master_sm_lid": 1000}

    def snapshot(self):
        lids = self.fabric.lids()
        heads = sorted(lids.pop(twin.node) == 1000 for twin in self.pair.twins)
        self.assertEqual(heads, [False, True])
        return lids
