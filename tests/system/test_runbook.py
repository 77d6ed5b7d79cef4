"""The steps of docs/runbook.md, in its order. Signals stand in for systemctl."""
import shutil
import subprocess
from pathlib import Path

from tests.system.case import SystemTest
from tests.system.fabric import fat_tree, wait_for
from tests.system.host import Host, group
from tests.system.test_tenants import call
from tests.system.twin import Twin, reserve_address
from tests.system.watching import flap, rows

# None has a cable, and each is described as the part that it will replace.
SPARES = """
Hca 1 "new-adapter" # node5

Hca 1 "new-head" # head-a

Switch 4 "new-spine" # spine1

Switch 7 "new-leaf" # leaf3
"""
POLICY = "Default=0x7fff, ipoib: ALL=full;\nblue=0x10: {}=full;\n"


class Runbook(SystemTest):
    net = fat_tree(spines=3) + SPARES

    def setUp(self):
        super().setUp()
        self.policy, self.users = self.fabric.folder / "policy", self.fabric.folder / "users"
        self.old_guid = self.fabric.port_guid("node5")
        self.policy.write_text(POLICY.format(self.old_guid))
        self.users.write_text("cloud:old\n")
        self.pair = self.new_pair(partition_config_file=self.policy, api_users_file=self.users,
                                  m_key="0x1111", link_flap_limit=2)
        for twin in self.pair.twins:
            twin.options["api_listen"] = reserve_address(self.fabric)
        self.pair.a.start()
        self.pair.a.await_mastership()
        self.pair.b.start()
        self.pair.await_ready()
        self.host = Host(self.fabric, "node1")
        self.mlid = self.host.join(group(1))
        self.ctl("baseline", "accept")

    def ctl(self, *words, twin=None):
        result = (twin or self.pair.b).ctl(*words)
        self.assertEqual(result.returncode, 0, result.stdout + result.stderr)
        return result.stdout

    def replace(self, old, new, cables):
        self.fabric.console(f'Unlink "{old}"')
        wait_for(f"{old} to be missed", lambda: old in self.ctl("missing"))
        for port, (far, far_port) in enumerate(cables, 1):
            self.fabric.console(f'Link "{new}"[{port}] "{far}"[{far_port}]')

    def assert_all_is_well(self):
        self.pair.await_ready()
        for listing in (["missing"], ["cabling"], ["drains"], ["links", "--bad"]):
            wait_for(f"no {listing}", lambda: not rows(self.pair.b, *listing))
        for twin in self.pair.twins:
            wait_for("no alarm", lambda: twin.ctl("check", "--all").returncode == 0)
        self.assertEqual(self.host.mlid_of(group(1)), self.mlid)

    def test_replace_an_adapter(self):
        self.ctl("partition", "create", "red", "0x20", "node5")
        plan = self.fabric.folder / "plan"
        plan.write_text(self.fabric.run("ibnetdiscover"))
        self.ctl("baseline", "load", plan)
        self.assertRegex(self.ctl("nodes"), f"node5 .*{self.old_guid}")
        self.replace("node5", "new-adapter", [("leaf2", 2)])
        new_guid = self.fabric.port_guid("new-adapter")
        wait_for("the adapter", lambda: new_guid in self.ctl("nodes"))
        self.assertEqual(self.ctl("partition", "show").count("(no such port)"), 2)
        self.ctl("partition", "add", "red", "node5")
        self.ctl("partition", "remove", "red", self.old_guid)
        self.policy.write_text(POLICY.format(new_guid))
        self.ctl("reload")
        self.assertNotIn("(no such port)", self.ctl("partition", "show"))
        wait_for("its keys", lambda: "0xffff 0x8020 0x8010" in self.fabric.run(
            "smpquery", "-D", "pkeys", "0", node="new-adapter"))
        wait_for("a path", lambda: self.pair.b.ctl("path", "node5", "node1").returncode == 0)
        self.assertIn(self.old_guid, self.ctl("guid2lid"))
        self.ctl("baseline", "load", plan)
        self.assert_all_is_well()

    def test_replace_a_cable(self):
        flap(self.fabric, self.pair.a, '"leaf2"[5]')
        self.ctl("drain", "leaf2:5")
        self.fabric.console('Unlink "leaf2"[5]')
        wait_for("it to be missed", lambda: rows(self.pair.b, "missing"))
        self.fabric.console('ReLink "leaf2"[5]')
        wait_for("it to be back", lambda: not rows(self.pair.b, "missing"))
        self.ctl("quarantine", "clear", "leaf2:5")
        self.ctl("undrain", "leaf2:5")
        self.assert_all_is_well()

    def test_replace_a_spine(self):
        self.ctl("drain", "spine1")
        self.replace("spine1", "new-spine", [(f"leaf{n}", 5) for n in range(1, 5)])
        wait_for("it to take the old one's place", lambda: "node_replaced" in self.ctl("events"))
        self.ctl("undrain", rows(self.pair.b, "drains")[0]["guid"])
        wait_for("routes across it",
                 lambda: any(row["routes"] for row in rows(self.pair.b, "routes", "spine1")))
        self.assert_all_is_well()

    def test_replace_a_leaf(self):
        hosts = [f"node{n}" for n in range(8, 12)]
        lids = self.fabric.lids()
        for host in hosts:
            self.fabric.console(f'Unlink "{host}"')
        wait_for("the drain", lambda: self.pair.b.ctl("drain", "leaf3").returncode == 0)
        self.replace("leaf3", "new-leaf",
                     [(host, 1) for host in hosts] + [(f"spine{n}", 3) for n in range(1, 4)])
        self.ctl("undrain", rows(self.pair.b, "drains")[0]["guid"])
        self.assert_all_is_well()
        wait_for("a path", lambda: self.pair.b.ctl("path", "node9", "node1").returncode == 0)
        self.assertEqual(self.fabric.lids() | {"leaf3": 0}, lids | {"leaf3": 0})

    def test_replace_a_head(self):
        old = self.pair.a
        old.stop()
        self.replace("head-a", "new-head", [("leaf1", 1)])
        address = reserve_address(self.fabric)
        self.pair.a = Twin(self.fabric, "new-head", ha_listen=address, **{
            name: value for name, value in old.options.items()
            if name not in ("guid", "state_dir", "control_socket", "ha_listen")})
        self.pair.twins = (self.pair.a, self.pair.b)
        self.pair.a.start()
        self.assert_all_is_well()
        self.pair.b.stop()
        self.pair.b.options["ha_peer"] = address
        self.pair.b.start()
        self.assert_all_is_well()
        self.ctl("drill", "--and-back")

    def test_reboot_each_head(self):
        for twin, other in (self.pair.twins[::-1], self.pair.twins):
            self.ctl("check", twin=twin)
            twin.stop()
            self.fabric.console(f'Unlink "{twin.node}"')
            wait_for("it to be missed", lambda: rows(other, "missing"))
            self.fabric.console(f'ReLink "{twin.node}"')
            twin.start()
            self.assert_all_is_well()
        self.assertTrue(self.pair.b.status()["last_takeover"]["quiet"])

    def test_power_the_whole_fabric_down(self):
        lids = self.fabric.lids()
        self.pair.b.stop()
        self.pair.a.stop()
        for name in lids:
            self.fabric.console(f'Clear "{name}"')
        for name in lids:
            self.fabric.console(f'ReLink "{name}"')
        self.assertEqual(set(self.fabric.lids().values()), {0})
        self.pair.start()
        wait_for("all to be back", lambda: not rows(self.pair.b, "missing"))
        self.assertEqual(self.fabric.lids(), lids)

    def test_retire_a_switch(self):
        self.ctl("drain", "spine3")
        self.fabric.console('Unlink "spine3"')
        wait_for("it alone to be missed",
                 lambda: [part["name"] for part in rows(self.pair.b, "missing")] == ["spine3"])
        self.ctl("undrain", "spine3")
        self.ctl("baseline", "accept")
        self.assert_all_is_well()

    def test_rotate_keys(self):
        key = self.pair.a.options["ha_key_file"]
        self.ctl("keygen", f"{key}.new")
        shutil.move(f"{key}.new", key)
        self.assertIn("both twins hold the", self.ctl("reload"))
        for option in ("m_key", "sm_key", "sa_key"):
            for twin in self.pair.twins:
                twin.options[option] = "0x0123456789abcdef"
                twin.write_config()
            self.assertIn(option, self.ctl("reload"))
            self.assert_all_is_well()
        self.assertIn("PKeyTableRecord",
                      self.fabric.run("saquery", "--smkey", "0x0123456789abcdef", "PKTR"))
        for users, statuses in (("cloud:old\nnext:new\n", [200, 200]), ("next:new\n", [401, 200])):
            self.users.write_text(users)
            self.ctl("reload")
            for twin in self.pair.twins:
                self.assertEqual([call(twin, "GET", "/resources/pkeys", None, f"Bearer {secret}")[0]
                                  for secret in ("old", "new")], statuses)
        self.ctl("drill")

    def test_back_up_and_restore(self):
        self.ctl("drain", "spine1")
        self.ctl("partition", "create", "red", "0x20", "node5")
        self.fabric.console('Unlink "node9"')
        lids, backup = self.ctl("guid2lid"), self.fabric.folder / "state.db"
        folder = Path(self.pair.a.options["state_dir"])
        subprocess.run(["sqlite3", "-cmd", ".timeout 5000", folder / "state.db",
                        f".backup {backup}"], check=True)
        self.ctl("neighbors")
        for twin in (self.pair.b, self.pair.a):
            twin.stop()
            shutil.rmtree(twin.options["state_dir"])
        subprocess.run(["install", "-D", "-m", "600", backup, folder / "state.db"], check=True)
        self.pair.a.start()
        self.pair.a.await_mastership()
        self.pair.b.start()
        self.pair.await_ready()
        self.assertEqual(self.ctl("guid2lid"), lids)
        self.assertIn("node5", self.ctl("partition", "show", "red"))
        self.assertIn("spine1", self.ctl("drains"))
        wait_for("the baseline", lambda: "node9" in self.ctl("missing"))
