"""What is missing or miscabled, as twinsmctl tells it."""
import json
import socket

from tests.system.case import SystemTest
from tests.system.fabric import fat_tree, wait_for
from tests.system.watching import rows


def names(twin):
    return {(row["type"], row["name"]) for row in rows(twin, "missing")}


def kinds(twin):
    return sorted(row["kind"] for row in rows(twin, "cabling"))


class Baseline(SystemTest):
    def load(self, twin, text):
        (plan := self.fabric.folder / "plan").write_text(text)
        return twin.ctl("baseline", "load", str(plan))

    def test_missing_parts_are_named_after_both_twins_restart(self):
        pair = self.new_pair()
        master, standby = pair.start()
        self.assertEqual(standby.ctl("baseline", "accept").returncode, 0)
        for part in ('"leaf2"', '"leaf3"[5]', '"node9"'):
            self.fabric.console(f"Unlink {part}")
        gone = {("switch", "leaf2"), ("cable", "leaf3 port 5 to spine1 port 3"),
                *(("host", f"node{n}") for n in (4, 5, 6, 7, 9))}
        wait_for("them to be missed", lambda: names(standby) == gone)
        standby.await_alarm("missing_switch")
        table = standby.ctl("missing").stdout
        self.assertRegex(table, r"\nswitch +leaf2 .*Z +no +with node4; node5; node6; node7\n"
                                r"cable .*\nhost +node9 .*was at leaf3 port 2\n$")
        pair.stop()
        master, standby = pair.start()
        master.await_alarm("missing_cable")
        self.assertEqual(standby.ctl("missing").stdout, table)
        standby.ctl("baseline", "accept")
        self.assertEqual((names(standby), master.status()["alarms"]), (set(), []))

    def test_plan_is_matched_by_guid_or_by_name(self):
        master, standby = self.new_pair().start()
        for plan in (self.fabric.run("ibnetdiscover"), fat_tree()):
            self.assertIn("6 switches, 16 hosts and 24 cables", self.load(standby, plan).stdout)
            self.assertEqual((kinds(standby), names(standby)), ([], set()))
        swapped = fat_tree().replace('"node1"', "@").replace('"node2"', '"node1"')
        self.load(standby, swapped.replace("@", '"node2"'))
        master.kill()
        standby.await_mastership()
        self.assertEqual(kinds(standby), ["moved", "moved"])
        self.assertIn("the plan has leaf1 port 2 to node2", standby.ctl("cabling").stdout)
        self.load(standby, fat_tree(spines=3))
        self.assertEqual(names(standby), {("switch", "spine3")})
        self.load(standby, fat_tree(spines=1))
        self.assertEqual(kinds(standby), ["unplanned"] * 4)
        standby.ctl("baseline", "accept")
        self.assertEqual(kinds(standby), [])

    def test_corrected_plan_replaces_the_names_of_the_last(self):
        twin = self.new_single()
        twin.start()
        twin.await_mastership()
        self.load(twin, fat_tree().replace('"node7"', '"ndoe7"'))
        self.assertEqual(names(twin), {("host", "ndoe7")})
        self.load(twin, fat_tree())
        self.assertEqual((kinds(twin), names(twin)), ([], set()))

    def test_plan_of_many_parts_and_bad_plans(self):
        twin = self.new_single()
        twin.start()
        twin.await_mastership()
        self.assertIn("400 hosts", self.load(twin, fat_tree(20, 2, 20)).stdout)
        before = names(twin)
        self.assertGreater(len(before), 380)
        self.assertRegex(self.load(twin, fat_tree()[:200]).stderr, r"plan:\d+: ")
        self.assertIn("cannot be read", twin.ctl("baseline", "load", "/nonexistent").stderr)
        self.assertEqual(twin.ctl("baseline", "load").returncode, 3)
        for members, words in (({"part": 7}, "come between"), ({}, "malformed"),
                               ({"records": "AAAA"}, "malformed")):
            with socket.socket(socket.AF_UNIX) as client:
                client.connect(str(twin.socket))
                request = {"command": "baseline_load", "is_last": True} | members
                client.sendall(json.dumps(request).encode() + b"\n")
                self.assertIn(words, json.loads(client.recv(4096))["error"])
        self.assertEqual(names(twin), before)

    def test_warns_of_a_dump_that_may_lack_nodes(self):
        twin = self.new_single()
        twin.start()
        twin.await_mastership()
        loaded = self.load(twin, "ibwarn: [1] recv failed\n" + self.fabric.run("ibnetdiscover"))
        self.assertEqual(loaded.returncode, 0)
        self.assertRegex(loaded.stderr, r"^warning: .*plan:1: .*the dump may lack nodes")


class LeafToLeaf(SystemTest):
    net = (fat_tree(6, 3).replace('7 "leaf1"\n', '8 "leaf1"\n[8] "leaf2"[8]\n')
           .replace('7 "leaf2"\n', '8 "leaf2"\n[8] "leaf1"[8]\n'))

    def test_is_listed_by_an_observer(self):
        twin = self.new_single(observe_only="TRUE")
        twin.start()
        wait_for("the fabric to be read", lambda: "fabric_read" in twin.log())
        self.assertEqual(kinds(twin), ["level_cable"])
        self.assertRegex(twin.ctl("cabling").stdout, r"leaf1 +8 +leaf2 +8 .*one level")
