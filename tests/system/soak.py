"""Failovers of mixed kinds, one after another, while hosts join and leave groups."""
import argparse
import itertools
import os
import random
import statistics
from collections import deque
from dataclasses import dataclass, field

from tests.system.fabric import Fabric, memory_kib
from tests.system.host import Host, Load, group, watch_sa
from tests.system.twin import Pair, Twin

NODES = ["node2", "node7", "node12"]
GROUPS_HELD = 20
GROWTH_ALLOWED = 1.05


class Member:
    """Checks each membership before giving it up, so none can be lost unseen."""

    def __init__(self, host: Host, first_group: int):
        self.host = host
        # No MGID is used twice, or a late copy of a leave could undo the next join.
        self.mgids = map(group, itertools.count(first_group))
        self.lifelong = self._join()
        self.held: deque[tuple[str, int]] = deque()

    def _join(self) -> tuple[str, int]:
        mgid = next(self.mgids)
        return mgid, self.host.join(mgid)

    def check(self, *memberships: tuple[str, int]) -> None:
        for mgid, mlid in memberships:
            assert self.host.mlid_of(mgid) == mlid, f"{self.host.node} has lost {mgid}"

    def step(self) -> None:
        self.held.append(self._join())
        if len(self.held) > GROUPS_HELD:
            self.check(self.lifelong, self.held[0])
            self.host.leave(self.held.popleft()[0])


def crash(master: Twin, standby: Twin) -> None:
    master.kill()
    standby.await_mastership()
    master.start()


def stop(master: Twin, standby: Twin) -> None:
    master.stop()
    standby.await_mastership()
    master.start()


def hang(master: Twin, standby: Twin) -> None:
    master.hang()
    standby.await_mastership()
    master.resume()


def handover(master: Twin, standby: Twin) -> None:
    done = master.ctl("handover")
    assert done.returncode == 0, done.stderr


@dataclass
class Outcome:
    gaps_ms: dict[str, list[float]] = field(default_factory=dict)
    joins: int = 0
    # Of head-a, each time that it has become master again.
    resident_kib: list[int] = field(default_factory=list)
    descriptors: list[int] = field(default_factory=list)


def soak(fabric: Fabric, pair: Pair, failovers: int, seed: int) -> Outcome:
    """head-a's process lives through them all, so that a leak adds up."""
    chance, outcome = random.Random(seed), Outcome()
    faults = {pair.a: itertools.cycle(chance.sample([hang, handover], 2)),
              pair.b: itertools.cycle(chance.sample([crash, crash, stop, hang, handover], 5))}
    master, standby = pair.start()
    before = fabric.lids(), fabric.routes()
    members = [Member(Host(fabric, node), number << 24) for number, node in enumerate(NODES, 1)]
    loads = [Load(fabric, member.step, pause_s=0.005) for member in members]
    watch = watch_sa(fabric, "node9")
    for _ in range(failovers):
        fault = next(faults[master])
        fault(master, standby)
        master, standby = standby, master
        assert pair.await_ready() == (master, standby), "mastership has moved by itself"
        assert master.status()["last_takeover"]["quiet"], f"a {fault.__name__} was not quiet"
        outcome.gaps_ms.setdefault(fault.__name__, []).append(watch.take_gap_ms())
        for load in loads:
            load.take_gap_ms()
        if master is pair.a:
            outcome.resident_kib.append(memory_kib(master.process, "VmRSS"))
            outcome.descriptors.append(len(os.listdir(f"/proc/{master.process.pid}/fd")))
    watch.stop()
    outcome.joins = sum(load.stop() for load in loads)
    for member in members:
        member.check(*member.held)
    assert (fabric.lids(), fabric.routes()) == before, "a LID or a route has changed"
    return outcome


def report_growth(what: str, samples: list[int], allowed: float) -> bool:
    """The first quarter is for warming up."""
    quarters = [statistics.median_high(samples[n * len(samples) // 4:(n + 1) * len(samples) // 4])
                for n in range(4)]
    print(f"{what} of head-a, median of each quarter: {quarters}")
    return quarters[3] <= quarters[1] * allowed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--failovers", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--dead-after-ms", type=int, default=300)
    arguments = parser.parse_args()
    if arguments.failovers < 8:
        parser.error("growth cannot be judged on fewer than 8 failovers")
    with Fabric() as fabric:
        pair = Pair(fabric, ha_dead_after_ms=arguments.dead_after_ms)
        try:
            outcome = soak(fabric, pair, arguments.failovers, arguments.seed)
            pair.stop()
        except Exception:
            for twin in pair.twins:
                print(f"--- {twin.node}", *twin.log().splitlines()[-40:], sep="\n")
            raise
    print(f"{arguments.failovers} quiet failovers, {outcome.joins} joins, none lost")
    for kind, gaps in sorted(outcome.gaps_ms.items()):
        print(f"{kind:9}{len(gaps):4} times, gap {statistics.median(gaps):.0f} ms in the median "
              f"and {max(gaps):.0f} ms at most")
    if not all([report_growth("Resident KiB", outcome.resident_kib, GROWTH_ALLOWED),
                report_growth("Descriptors", outcome.descriptors, 1)]):
        raise SystemExit("FAILED: head-a has grown")


if __name__ == "__main__":
    main()
