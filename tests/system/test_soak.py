"""The start of `tests/run soak`: enough for each kind of failover to meet the sanitizers."""
from tests.system.case import SystemTest
from tests.system.host import Host
from tests.system.soak import Member, soak


class Soak(SystemTest):
    def test_nothing_is_lost(self):
        outcome = soak(self.fabric, self.new_pair(), failovers=10, seed=1)
        self.assertEqual(set(outcome.gaps_ms), {"crash", "stop", "hang", "handover"})

    def test_a_loss_is_noticed(self):
        self.new_pair().start()
        member = Member(Host(self.fabric, "node2"), first_group=1)
        member.host.leave(member.lifelong[0])
        with self.assertRaisesRegex(AssertionError, "has lost"):
            for _ in range(100):
                member.step()
