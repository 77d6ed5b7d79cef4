"""The story that deploy/demo tells. It fails if the takeover changes anything."""
import re
import sys
import textwrap

from tests.system.fabric import Fabric, fat_tree
from tests.system.host import Host, group, watch_sa
from tests.system.twin import Pair

GROUPS = [group(n) for n in (1, 2, 3)]


def show(command: str, output: str) -> None:
    print(textwrap.indent(f"$ {command}\n{output.rstrip()}", "    "), end="\n\n")


def read_group(fabric: Fabric, hosts: list[Host], mgid: str) -> str:
    # ibsim cuts a table of members off at one packet, so each host asks for itself.
    mlid = re.findall(r"mlid\.+(\w+)", fabric.run("saquery", "MCMR", "--mgid", mgid))
    return " ".join(mlid[:1] + [host.node for host in hosts if host.mlid_of(mgid)])


def read_subnet(fabric: Fabric, hosts: list[Host]) -> dict[str, str]:
    return ({f"LID of {node}": str(lid) for node, lid in sorted(fabric.lids().items())}
            | {mgid: read_group(fabric, hosts, mgid) for mgid in GROUPS})


def tell(fabric: Fabric) -> bool:
    print("A fat tree of 4 switches and 8 hosts is cabled in ibsim. Starting two twins.\n")
    pair = Pair(fabric)
    master, standby = pair.start()
    hosts = [Host(fabric, node) for node in ("node2", "node4", "node6")]
    for count, mgid in enumerate(GROUPS, 1):
        for host in hosts[:count]:
            host.join(mgid)
    print(f"{master.node} is master, and three hosts have joined multicast groups.\n")
    show("sminfo", fabric.run("sminfo"))
    show(f"twinsmctl status    # on {standby.node}", standby.ctl("status").stdout)
    before, routes = read_subnet(fabric, hosts), fabric.routes()

    print(f"node5 asks the SA for a path every millisecond. Killing {master.node} with SIGKILL.\n")
    watch = watch_sa(fabric, "node5")
    master.kill()
    gap_ms = watch.finish_gap_ms()
    standby.await_mastership()
    print(f"{standby.node} is master. The longest gap between answers was {gap_ms:.0f} ms.\n")
    show("sminfo", fabric.run("sminfo"))

    after = read_subnet(fabric, hosts)
    show("ibnetdiscover; saquery MCMR", "\n".join(
        [f"{'':20}{'before':28}after"] + [f"{key:20}{before[key]:28}{after.get(key)}"
                                          for key in before]))
    is_same = after == before and fabric.routes() == routes

    print(f"Starting {master.node} again.\n")
    master.start()
    pair.await_ready()
    show(f"twinsmctl status    # on {standby.node}", standby.ctl("status").stdout)
    pair.stop()
    print("No LID, route (by dump_fts) or membership changed, and no host joined again."
          if is_same else "FAILED: the takeover changed the subnet.")
    return is_same


if __name__ == "__main__":
    with Fabric(fat_tree(leaves=2, spines=2, hosts_per_leaf=4)) as simulated:
        sys.exit(not tell(simulated))
