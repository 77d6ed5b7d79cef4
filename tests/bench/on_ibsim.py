"""One run of the same work for a pair of either manager, on a fresh ibsim."""
import re
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tests.system.fabric import Fabric, fat_tree, memory_kib, wait_for
from tests.system.host import Host, group, watch_sa
from tests.system.opensm import OpenSM
from tests.system.twin import Pair, Twin

PATH_QUERIES = 20000
JOINING_HOSTS, GROUPS = 4, 200


@dataclass
class Managers:
    master: Twin | OpenSM
    standby: Twin | OpenSM
    await_standby: Callable[[], object]
    single: Twin | OpenSM  # the master, as it would be set up with no standby


def twinsm(fabric: Fabric) -> Managers:
    pair = Pair(fabric)
    return Managers(pair.a, pair.b, pair.await_ready, Twin(fabric, "head-a"))


def tuned_opensm(fabric: Fabric) -> Managers:
    master, standby = (OpenSM(fabric, node, sm_priority=priority, routing_engine="ftree",
                              max_wire_smps=16, sminfo_polling_timeout=100)
                       for node, priority in [("head-a", 2), ("head-b", 1)])
    return Managers(master, standby, lambda: standby.await_log("Entering STANDBY state"), master)


def cpu_ms(*managers: Twin | OpenSM) -> float:
    return sum(int(file.read_text().split()[0]) / 1e6 for manager in managers
               for file in Path(f"/proc/{manager.process.pid}/task").glob("*/schedstat"))


def await_calm(managers: Managers) -> None:
    """Until both are nearly idle, so that one piece of work does not pay for the last."""
    def is_calm() -> bool:
        before_ms = cpu_ms(managers.master, managers.standby)
        time.sleep(0.2)
        return cpu_ms(managers.master, managers.standby) - before_ms < 20

    wait_for("the managers to rest", is_calm)


def bring_up(manager: Twin | OpenSM) -> None:
    manager.start()
    wait_for("the subnet", lambda: "SUBNET UP" in manager.log(), pause_s=0.002)


def pull_cable_to_master(fabric: Fabric, node: str, lids: dict[str, int]) -> float:
    trace = fabric.run("ibtracert", str(lids[node]), str(lids["head-a"]))
    spine, port = next((name, port) for port, name
                       in re.findall(r'\[(\d+)\] lid \S+ "(.*)"', trace) if "spine" in name)
    watch = watch_sa(fabric, node)
    fabric.console(f'Unlink "{spine}"[{port}]')
    return watch.finish_gap_ms()


def measure(new_managers: Callable[[Fabric], Managers], radix: int) -> dict[str, float]:
    """On a two-level fat tree of radix * radix / 2 hosts."""
    figures: dict[str, float] = {}

    @contextmanager
    def timing(name: str) -> Iterator[None]:
        began = time.monotonic()
        yield
        figures[name] = (time.monotonic() - began) * 1000

    net = fat_tree(radix, radix // 2, radix // 2)
    with Fabric(net) as fabric:
        single = new_managers(fabric).single
        with timing("up_ms"):
            bring_up(single)
        figures["up_cpu_ms"] = cpu_ms(single)

    with Fabric(net) as fabric:
        managers = new_managers(fabric)
        bring_up(managers.master)
        managers.standby.start()
        managers.await_standby()
        lids = fabric.lids()
        assert len(set(lids.values()) - {0}) == radix * (radix + 3) // 2, "a port has no LID"
        hosts = [Host(fabric, f"node{n * radix // 2}") for n in range(1, JOINING_HOSTS + 1)]

        await_calm(managers)
        before_ms = cpu_ms(managers.master)
        with timing("paths_ms"):
            assert hosts[0].path_to(hosts[1].gid, PATH_QUERIES) == lids[hosts[1].node]
        figures["paths_cpu_ms"] = cpu_ms(managers.master) - before_ms

        await_calm(managers)
        with timing("joins_ms"), ThreadPoolExecutor(len(hosts)) as pool:
            list(pool.map(lambda host: [host.join(group(n + 1)) for n in range(GROUPS)], hosts))

        await_calm(managers)
        figures["repair_ms"] = pull_cable_to_master(fabric, hosts[2].node, lids)

        await_calm(managers)
        figures["peak_mib"] = memory_kib(managers.master.process, "VmHWM") / 1024
        watch = watch_sa(fabric, hosts[3].node)
        managers.master.kill()
        figures["crash_ms"] = watch.finish_gap_ms()
        figures["kept"] = sum(bool(host.mlid_of(group(n + 1)))
                              for host in hosts for n in range(GROUPS))
    return figures
