"""What a scheduler is told of fabrics of several shapes."""
import json

from tests.system.case import SystemTest
from tests.system.fabric import net_of


def leaf(name, hosts, spines, adapter="mlx5_0"):
    return [(name, f"{host} {adapter}") for host in hosts] + [(name, spine) for spine in spines]


def net(pairs):
    used = {}

    def end(name):
        used[name] = used.get(name, 0) + 1
        return name, used[name]
    cables = [(*end(near), *end(far)) for near, far in pairs]
    return net_of(cables, [name for name in used if name.startswith("head") or " " in name])


class Shape(SystemTest):
    def ask(self, *flags):
        self.twin = self.new_single()
        self.twin.start()
        self.twin.await_mastership()
        return self.twin.ctl("topology", *flags)

    def tree(self, *flags):
        """Nested sets of host names."""
        groups = {}
        for row in json.loads(self.ask("--json", *flags).stdout):
            groups[row["name"]] = frozenset(
                row.get("nodes") or (groups.pop(child) for child in row["switches"]))
        (root,) = groups.values()
        return root


def sets(*members):
    return frozenset(member if isinstance(member, frozenset) else frozenset(member.split())
                     for member in members)


class ThreeTiers(Shape):
    """The second pod has a leaf with one host, and a core has one too."""

    net = net([("a1", "head-a"), *leaf("a1", "bcd", ["sa1", "sa2"]),
               *leaf("a2", "efgh", ["sa1", "sa2"]), *leaf("b1", "ijkl", ["sb1", "sb2"]),
               *leaf("b2", "m", ["sb1", "sb2"]), *leaf("core1", "n", ["sa1", "sb1"]),
               *leaf("core2", "", ["sa2", "sb2"])])

    def test_pods_are_groups(self):
        self.assertEqual(self.tree(), sets(sets("head-a b c d", "e f g h"),
                                           sets("i j k l", "m"), "n"))


class Rails(Shape):
    net = net([("store[1]", "head-a"), ("store[1]", "MT4123 ConnectX6 Mellanox"),
               *leaf("store[1]", "abcd", ["spine"], "mlx5_9"),
               *(pair for rail in (0, 1) for hosts in ("ab", "cd")
                 for pair in leaf(f"{hosts}{rail}", hosts, ["spine"], f"mlx5_{rail}"))])

    def test_a_host_is_in_one_leaf(self):
        self.assertEqual(self.tree(), sets("a b", "c d", "head-a"))

    def test_adapters_can_be_chosen(self):
        run = self.ask("--slurm", "--adapter", "*_9,none")
        self.assertEqual(run.stdout.splitlines()[1:], ["SwitchName=store_1_ Nodes=a,b,c,d"])
        self.assertIn("left out 1 port", run.stderr)
        self.assertEqual(self.twin.ctl("topology", "--adapter", "none").returncode, 1)


class Ring(Shape):
    net = net([("s0", "head-a"),
               *(pair for n in range(4) for pair in leaf(f"s{n}", "abcd"[n], [f"s{(n + 1) % 4}"]))])

    def test_all_leaves_have_one_parent(self):
        self.assertEqual(self.tree(), sets("head-a a", "b", "c", "d"))
