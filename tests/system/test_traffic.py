"""Traffic, and whose routes cross a link, as twinsmctl and HTTP list them."""
import itertools
import json

from tests.system.case import SystemTest
from tests.system.fabric import fat_tree, wait_for
from tests.system.watching import get, rows


def ends(row):
    return row["from"], row["from_port"]


class Traffic(SystemTest):
    # 384 directions, which is more than one page.
    net = fat_tree(leaves=12, spines=4, hosts_per_leaf=12)

    def test_waiting_comes_first_on_either_head(self):
        pair = self.new_pair(perfmgr="TRUE", perfmgr_sweep_time_s=1, perfmgr_port_metrics="TRUE")
        master, standby = pair.start()
        totals = itertools.count(1)

        def leads(ask):
            total = next(totals)
            self.fabric.console(
                f'PerformanceSet "leaf9"[13] PortCounters.PortXmitWait={total * 99}')
            self.fabric.console(
                f'PerformanceSet "leaf2"[14] PortCountersExtended.PortXmitData={total * 10**7}')
            return [ends(row) for row in ask()[:2]] == [("leaf9", 13), ("leaf2", 14)]

        for twin in (master, standby):
            wait_for("the top", lambda: leads(lambda: rows(twin, "traffic", "--limit", "2")))
            wait_for("the pages", lambda: leads(lambda: rows(twin, "traffic", "--all")))
            wait_for("HTTP", lambda: leads(lambda: json.loads(get(twin, "/api/traffic")[1])))
            listed = rows(twin, "traffic")
            self.assertEqual((len(listed), len(set(map(ends, listed)))), (384, 384))
            self.assertEqual(len(rows(twin, "traffic", "--limit", "250")), 250)
            self.assertEqual(len(rows(twin, "traffic", "leaf2")), 32)
            self.assertCountEqual(map(ends, rows(twin, "traffic", "leaf2:14")),
                                  [("leaf2", 14), ("spine2", 2)])
            table = twin.ctl("traffic")
            self.assertEqual(table.stdout.count("\n"), 21)
            self.assertIn("--all", table.stderr)
        metrics = get(master, "/metrics")[1]
        self.assertEqual(metrics.count("\ntwinsm_port_transmit_wait_total{"), 384)
        self.assertRegex(metrics, r"\ntwinsm_traffic_wait_ticks_total [1-9]")
        master.kill()
        standby.await_mastership()
        wait_for("the successor's", lambda: leads(lambda: rows(standby, "traffic")))

    def test_refusals_say_why(self):
        twin = self.new_single()
        twin.start()
        wait_for("the fabric", lambda: twin.is_master() and twin.status()["hosts_moved"])
        self.assertIn("set perfmgr TRUE", twin.ctl("traffic").stderr)
        self.assertIn("\ntwinsm_traffic_bytes_total 0\n", get(twin, "/metrics")[1])
        twin.options["perfmgr"] = "TRUE"
        twin.write_config()
        self.assertEqual(twin.ctl("reload").returncode, 0)
        self.assertEqual(len(rows(twin, "traffic", "node1")), 2)
        self.assertNotIn("twinsm_port_transmit", get(twin, "/metrics")[1])
        for words in (["--limit", "0"], ["--limit", "x"], ["--limit", "1", "--all"], ["--hosts"]):
            self.assertEqual(twin.ctl("traffic", *words).returncode, 3, words)
        self.assertIn("no port that is up", twin.ctl("traffic", "nobody").stderr)
        self.assertIn("name one link", twin.ctl("traffic", "leaf1", "--hosts").stderr)
        for query in ("limit=0", "limit=301", "limit=-1", "first=x", "node=%ff"):
            status, text = get(twin, f"/api/traffic?{query}")
            self.assertEqual((status, list(json.loads(text))), (409, ["error"]), query)

    def test_hosts_whose_routes_cross_a_link(self):
        _, standby = self.new_pair().start()
        hop = json.loads(standby.ctl("path", "node1", "node99", "--json").stdout)["route"][1]
        leaf, port = hop["from"].split(" port ")
        outward = [row for row in rows(standby, "traffic", f"{leaf}:{port}", "--hosts")
                   if row["from"] == leaf]
        sources, destinations = (
            {row["host"]: row["routes"] for row in outward if row["role"] == role}
            for role in ("source", "destination"))
        self.assertEqual(len(sources), 12)
        self.assertEqual((sources["node1"], destinations["node99"]), (len(destinations), 12))

    def test_routes_by_link(self):
        for twin in self.new_pair().start():
            listed = rows(twin, "routes")
            counts = [row["routes"] for row in listed]
            self.assertEqual(counts, sorted(counts[:96], reverse=True) + [143] * 288)
            # Each of 144 hosts reaches 11 over two links, and 132 over four.
            self.assertEqual((len(counts), sum(counts)), (384, 144 * (11 * 2 + 132 * 4)))
            self.assertEqual({row["from"][:4] for row in listed[:96]}, {"leaf", "spin"})
            self.assertEqual(rows(twin, "routes", "--limit", "3"), listed[:3])
            self.assertEqual(json.loads(get(twin, "/api/routes?limit=0")[1]), listed)
            self.assertCountEqual(
                [(row["routes"], row["destinations"]) for row in rows(twin, "routes", "node1")],
                [(143, 143), (143, 1)])

    def test_an_observer_lists_both(self):
        master = self.new_single("head-b")
        master.start()
        wait_for("the fabric", lambda: master.is_master() and master.status()["hosts_moved"])
        observer = self.new_single(observe_only="TRUE", perfmgr="TRUE", perfmgr_sweep_time_s=1)
        observer.start()
        wait_for("a round", lambda: (observer.status().get("traffic") or {}).get("ports") == 384)
        wait_for("rates", lambda: not any(row["note"] for row in rows(observer, "traffic")))
        wait_for("the tables", lambda: rows(observer, "routes") == rows(master, "routes"))
        self.assertEqual(rows(observer, "members") + rows(observer, "services"), [])
