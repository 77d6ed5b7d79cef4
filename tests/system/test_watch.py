"""What twinsmctl, HTTP and the log tell an operator."""
import json
import re
import socket
import subprocess

from tests.system.case import SystemTest
from tests.system.fabric import BUILD, ROOT, wait_for
from tests.system.watching import SHOWN, flap, get, hostile_tree, rows

LISTINGS = ("nodes", "links", "agents", "errors", "groups", "partitions", "events", "alarms",
            "quarantine", "missing", "cabling")


class Pair(SystemTest):
    def assert_check(self, twin, status, words, *flags):
        wait_for(f"check to say {words}", lambda: re.search(words, twin.ctl("check").stdout))
        check = twin.ctl("check", *flags)
        self.assertEqual(check.returncode, status, check.stdout)
        self.assertRegex(check.stdout, r"\ATWINSM [A-Z]+ - [^|\n]+(\|( \w+=\d+\w*)+)?\n\Z")

    def test_check_in_each_state(self):
        pair = self.new_pair()
        self.assert_check(pair.a, 2, "not running")
        master, standby = pair.start()
        self.assert_check(master, 0, "could take over now", "--all")
        self.assertEqual(get(standby, "/readyz")[0], 200)
        self.fabric.console(f'Unlink "{standby.node}"')
        for twin in pair.twins:
            self.assert_check(twin, 2, "standby's port is down")
        self.assertEqual(get(standby, "/readyz")[0], 503)
        self.assertEqual(get(standby, "/healthz")[0], 200)
        standby.kill()
        self.assert_check(master, 2, "no_standby")
        master.hang()
        self.assertRegex(master.ctl("check").stdout, "CRITICAL.*has not answered")
        self.assertEqual(master.ctl("check", "--nonsense").returncode, 3)

    def test_check_is_critical_if_the_master_cannot_do_its_job(self):
        """None can be had on ibsim, so a healthy pair's status is edited and served again."""
        master, _ = self.new_pair().start()
        status = master.status() | {"ready": False, "not_ready": "some reason"}
        for field, value, expected in (("ready", False, 1),
                                       ("second_master", "0x0002c90300000001", 2),
                                       ("master_unreachable", True, 2),
                                       ("sa_unanswered", True, 2)):
            path = master.folder / field
            with socket.socket(socket.AF_UNIX) as listener:
                listener.bind(str(path))
                listener.listen()
                check = subprocess.Popen([BUILD / "twinsmctl", "-S", path, "check"],
                                         stdout=subprocess.DEVNULL)
                with listener.accept()[0] as client:
                    client.recv(4096)
                    answer = {"result": status | {field: value}}
                    client.sendall(json.dumps(answer).encode() + b"\n")
                self.assertEqual(check.wait(), expected)
        self.assertIsNone(status["second_master"])
        self.assertIs(status["master_unreachable"], False)
        self.assertIs(status["sa_unanswered"], False)

    def test_each_command_takes_the_flags_of_its_usage_and_no_others(self):
        twin = self.new_single()
        manual = twin.ctl("--help").stdout
        flags = dict(re.findall(r"\[(--[\w-]+)( [^]]+)?]", manual))
        for command in ("status", "drill", "traffic", "topology", "partition create a 0x10"):
            usage = re.search(f"^  {command.removesuffix(' a 0x10')} .*", manual, re.M)[0]
            for flag in flags.keys() - {"--watch"}:
                said = twin.ctl(*command.split(), flag, *["1"][:len(flags[flag])]).stderr
                self.assertEqual(usage.strip() not in said, bool(re.search(flag + "[] ]", usage)),
                                 (command, flag, said))

    def test_both_heads_tell_of_the_same_takeover(self):
        master, standby = self.new_pair().start()
        self.assertRegex(standby.ctl("handover").stdout, f"^{standby.node} .* is master")
        for twin in (master, standby):
            wait_for("the news", lambda: "quiet (handover" in twin.ctl("status").stdout)
            self.assertLess(twin.ctl("status").stdout.count("\n"), 24)

    def test_watch_outlives_the_daemon(self):
        twin = self.new_single()
        watch = self.fabric.spawn(
            [BUILD / "twinsmctl", "-S", twin.socket, "status", "--watch", "--json"],
            stdout=subprocess.PIPE)
        self.assertIn("not running", json.loads(watch.stdout.readline())["error"])
        twin.start()
        self.assertTrue(any("self" in json.loads(line) for line in watch.stdout))

    def test_a_mute_host_is_listed_on_both_heads_until_it_wakes(self) -> None:
        master, standby = self.new_pair().start()
        self.fabric.console('Error "node5"[1] 100')
        master.ctl("sweep")
        for twin in (master, standby):
            self.assert_check(twin, 1, "mute_agent .no answer from node5", "--all")
            self.assertRegex(twin.ctl("agents").stdout, r"node5 +adapter +1 +0x\w+ +leaf.* mute")
            self.assertEqual([row["name"] for row in rows(twin, "agents")], ["node5"])
            self.assertIn("twinsm_mute_agents 1\n", get(twin, "/metrics")[1])
        self.fabric.console('Error "node5"[1] 0')
        wait_for("the alarm to end", lambda: not standby.status()["alarms"])
        self.assertEqual(rows(standby, "agents"), [])

    def test_quarantine_is_listed_on_both_heads_and_cleared(self):
        master, standby = self.new_pair(link_flap_limit=2).start()
        flap(self.fabric, master, '"leaf2"[5]')
        self.assert_check(standby, 0, "bad_link .*leaf2 port 5")
        self.assert_check(standby, 1, "bad_link", "--all")
        self.assertRegex(standby.ctl("quarantine").stdout, r"leaf2 +5")
        self.assertRegex(standby.ctl("links", "--bad").stdout, r"leaf2 +5 .*in quarantine")
        self.assertRegex(standby.ctl("alarms").stdout, r"bad_link +fabric +yes")
        self.assertIn("not in quarantine", master.ctl("quarantine", "clear", "leaf2:6").stderr)
        self.assertIn("Took 1 link", standby.ctl("quarantine", "clear", "leaf2:5").stdout)
        wait_for("the alarm to end", lambda: not standby.status()["alarms"])


class Single(SystemTest):
    def start(self, **options):
        twin = self.new_single(**options)
        twin.start()
        twin.await_mastership()
        return twin

    def test_listings_agree_with_the_fabric(self):
        twin = self.start()
        lids = self.fabric.lids()
        self.assertEqual({row["name"]: row["lid"] for row in rows(twin, "nodes")}, lids)
        self.assertEqual(len(rows(twin, "links")), self.net.count("[") // 4)
        exported = re.findall(r"^0x\w{16} (0x\w{4}) \1$", twin.ctl("guid2lid").stdout, re.M)
        self.assertCountEqual([int(lid, 16) for lid in exported], lids.values())

    def test_manual_lists_every_alarm_and_gauge(self):
        twin, manual = self.start(), (ROOT / "docs/monitoring.md").read_text()
        gauges = re.findall(r"# TYPE twinsm_(\w+) gauge", get(twin, "/metrics")[1])
        alarms = [row["name"] for row in rows(twin, "alarms")]
        self.assertTrue(gauges and alarms)
        for name in gauges + alarms:
            self.assertRegex(manual, f"`{name}[`{{]")

    def test_path_says_why(self):
        policy = self.fabric.folder / "partitions.conf"
        members = ", ".join(f"{self.fabric.port_guid(node)}=full" for node in ("node1", "node9"))
        policy.write_text(f"Default=0x7fff, ipoib: ALL, SELF=full;\nblue=0x10: {members};\n")
        twin = self.start(partition_config_file=policy)
        path = twin.ctl("path", "node1", str(self.fabric.lids()["node9"]))
        self.assertRegex(path.stdout, r"^node1 can reach node9: P_Key 0x8010 \(blue\).*MTU 2048")
        path = twin.ctl("path", "node1", "node2")
        self.assertEqual(path.returncode, 1)
        self.assertIn("both are limited members of Default", path.stdout)
        self.assertIn("no port that is up", twin.ctl("path", "node1", "nobody").stderr)

    def test_error_rates_and_relay_errors(self):
        twin = self.start(link_counter_interval_s=1)
        totals = iter(range(1, 60000))

        def rising():
            self.fabric.console(
                f'PerformanceSet "leaf2"[1] PortCounters.PortRcvSwitchRelayErrors={next(totals)}')
            return [row for row in rows(twin, "errors") if row["per_minute"]]

        row, = wait_for("a rate", rising)
        self.assertEqual((row["name"], row["port"], row["attached_to"]), ("leaf2", 1, "node4"))
        self.assertTrue(row["possible_causes"])
        self.assertEqual(twin.status()["alarms"], [])


class HostileNames(SystemTest):
    net = hostile_tree("head-b", "leaf2", "node4")

    def test_stay_text_and_keys_stay_secret_in_every_output(self):
        key = 0x5EC2E75EC2E7
        pair = self.new_pair(link_flap_limit=2, m_key=hex(key), sm_key=hex(key), sa_key=hex(key))
        master, standby = pair.start()
        flap(self.fabric, master, '"leaf2"[5]')
        standby.await_alarm("bad_link")
        commands = [(listing,) for listing in LISTINGS]
        commands += [("status",), ("path", "node4", "head-b"), ("drill", "--dry-run")]
        texts = {words: master.ctl(*words).stdout for words in [*commands, ("check",)]}
        texts |= {(*words, "--json"): master.ctl(*words, "--json").stdout for words in commands}
        texts |= {(path,): get(master, path)[1]
                  for path in ("/metrics", "/api/status", "/api/switches", "/api/bad_links")}
        texts["log",] = (master.folder / "log").read_bytes().decode()
        for words, text in texts.items():
            with self.subTest(words):
                self.assertTrue(text, "there is no output to judge")
                self.assertTrue(text.replace("\n", "").isprintable(), text)
                self.assertNotRegex(text, f"(?i){key}|{key:x}")
                if words[-1] == "--json" or words[0].startswith("/api/"):
                    json.loads(text)
        for name in ("nodes", "links", "events", "quarantine", "status", "log"):
            self.assertIn(SHOWN, texts[name,], name)
        self.assertEqual(texts["check",].count("|"), 1)
        self.assertNotIn("script", texts["/metrics",])
        for line in texts["log",].splitlines():
            self.assertRegex(line, r"^\d{4}-|^ibwarn")
