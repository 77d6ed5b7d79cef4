"""The standby listens for the P_Key event through the real libibverbs and ib_uverbs."""
from tests.kernel import test_ipoib
from tests.system.fabric import wait_for


class Trial(test_ipoib.Takeover):
    """The guest has no list of providers, so only these tests find one."""

    providers = {"RDMAV_DRIVERS": "rxe"}

    def new_pair(self, **options):
        pair = super().new_pair(**options)
        for twin in pair.twins:
            self.fabric.set(twin.node, pkey_event=self.raises_pkey_event)
            twin.environment |= self.providers
        return pair

    def await_result(self, result):
        for twin in self.pair.twins:
            wait_for(result, lambda: twin.status()["pkey_event"]["result"] == result)
        text = self.standby.ctl("status").stdout
        self.show(status=next(line for line in text.splitlines() if line.startswith("P_Key event")))


class Seen(Trial):
    def test_the_takeover_is_quiet(self):
        self.await_result("seen")
        self.assertEqual(self.master.ctl("check", "--all").returncode, 0)
        self.master.kill()
        self.assert_unnoticed("crash")

    def test_an_adapter_that_is_open_can_be_removed_and_is_tried_when_it_returns(self):
        self.await_result("seen")
        self.fabric.set(self.master.node, present=False)
        self.standby.await_mastership()
        self.fabric.set(self.master.node, present=True)
        wait_for("the trial", lambda: "raises a P_Key event" in self.standby.log())


class NotSeen(Trial):
    """The same adapters as strand the hosts in test_ipoib.Control."""

    raises_pkey_event = False

    def test_the_hosts_are_told_to_reregister(self):
        self.await_result("not seen")
        self.standby.await_alarm("pkey_event_unseen")
        self.assertEqual(self.master.ctl("check").returncode, 1)
        self.master.kill()
        outcome = self.outcome()
        self.assertEqual((outcome["reregistrations"], outcome["new_path"], outcome["new_group"]),
                         (len(self.nodes), True, True))


class CannotTell(Trial):
    providers = {}

    def test_nothing_changes(self):
        self.master.kill()
        self.assert_unnoticed("crash")
        self.master.start()
        self.pair.await_ready()
        self.await_result("cannot tell")
