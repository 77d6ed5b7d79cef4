"""Linux's own IPoIB, SA client and multicast code, through each kind of takeover."""
from tests.kernel.case import KernelTest
from tests.kernel.host import Host, Ping
from tests.system.fabric import PATIENCE_S, wait_for

OLD_GROUP, NEW_GROUP = "239.1.1.1", "239.2.2.2"
# Linux asks for a path for 1 s and joins for 3 s, so this is several failures of each.
HOPELESS_S = 10


class Takeover(KernelTest):
    """The first host pings the second and a group throughout. It has not yet met the third."""

    raises_pkey_event = True

    def setUp(self) -> None:
        super().setUp()
        for node in self.nodes:
            self.fabric.set(node, pkey_event=self.raises_pkey_event)
        self.pair = self.new_pair()
        self.master, self.standby = self.pair.start()
        self.first, self.second, self.third = (Host(self.fabric, node) for node in self.nodes)
        self.second.join(OLD_GROUP)
        self.assertTrue(self.first.reaches(self.second.address))
        self.assertTrue(self.first.reaches(OLD_GROUP))
        wait_for("each host's joins", lambda: all(self.fabric.counts(node)["joins"]
                                                  for node in self.nodes))
        for node in self.nodes:
            self.fabric.set(node, watch_joins=True)
        self.before = {node: self.fabric.counts(node) for node in self.nodes}
        self.pings = [Ping(self.first, to) for to in (self.second.address, OLD_GROUP)]

    def added(self, name: str) -> int:
        return sum(self.fabric.counts(node)[name] - self.before[node][name] for node in self.nodes)

    def outcome(self, within_s: int = PATIENCE_S) -> dict[str, int]:
        """Once the standby has taken over."""
        self.standby.await_mastership()
        if self.master.is_running():
            self.master.kill()  # or it would pass on what hosts still send to it
        self.third.join(NEW_GROUP)
        paths = self.added("paths")
        new_path = self.first.reaches(self.third.address, within_s) and self.added("paths") > paths
        new_group = self.first.reaches(NEW_GROUP, within_s)
        wait_for("the spare P_Key slots to be empty again", self.spare_slots_are_empty)
        sent, lost = map(sum, zip(*(ping.end() for ping in self.pings)))
        outcome = {"lost": lost, "joins_repeated": self.added("repeated_joins"),
                   "reregistrations": self.added("times_told"),
                   "new_path": new_path, "new_group": new_group}
        self.show(pings=sent, **outcome)
        return outcome

    def spare_slots_are_empty(self) -> bool:
        return not any(self.fabric.counts(node)["pkeys"] > 1 for node in self.nodes)

    def assert_unnoticed(self, cause: str) -> None:
        self.assertEqual(self.outcome(), {"lost": 0, "joins_repeated": 0, "reregistrations": 0,
                                          "new_path": True, "new_group": True})
        takeover = self.standby.status()["last_takeover"]
        self.assertEqual((takeover["cause"], takeover["quiet"]), (cause, True))


class Repointing(Takeover):
    def test_crash(self) -> None:
        self.master.kill()
        self.assert_unnoticed("crash")

    def test_handover(self) -> None:
        self.assertEqual(self.master.ctl("handover").returncode, 0)
        self.assert_unnoticed("handover")

    def test_stop(self) -> None:
        self.master.stop()
        self.assert_unnoticed("handover")

    def test_hang(self) -> None:
        self.master.hang()
        self.assert_unnoticed("silence")

    def test_power_loss(self) -> None:
        self.master.hang()  # a dead machine closes no socket
        self.fabric.set(self.master.node, power=False)
        self.assert_unnoticed("silence")

    def test_pulled_cable(self) -> None:
        self.fabric.set(self.master.node, cable=False)
        self.assert_unnoticed("consent")

    def test_removed_adapter(self) -> None:
        self.fabric.set(self.master.node, present=False)
        self.assert_unnoticed("consent")


class MovingLid(Repointing):
    """This mode needs no event from the hosts' adapters, so they raise none."""

    pair_options = {"master_sm_lid": 1000}
    raises_pkey_event = False


class Control(Takeover):
    """The checks above can fail."""

    raises_pkey_event = False

    def test_without_the_pkey_event_hosts_are_stranded(self) -> None:
        self.master.kill()
        outcome = self.outcome(HOPELESS_S)
        self.assertEqual((outcome["new_path"], outcome["new_group"]), (False, False))
        self.assertGreater(self.added("misdirected"), 0)


class Reregistering(Takeover):
    """The way out for adapters like the control's, and what it costs."""

    pair_options = {"ha_reregister": "always"}
    raises_pkey_event = False

    def test_hosts_follow_and_join_again(self) -> None:
        self.master.kill()
        outcome = self.outcome()
        self.assertEqual((outcome["new_path"], outcome["new_group"]), (True, True))
        self.assertGreaterEqual(outcome["joins_repeated"], len(self.nodes))
