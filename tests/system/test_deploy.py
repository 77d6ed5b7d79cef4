"""What `cmake --install` puts in place, judged by the tools that will read it."""
import json
import os
import re
import socket
import subprocess
import tempfile
import unittest
from pathlib import Path

from tests.system.case import SystemTest
from tests.system.fabric import BUILD, PATIENCE_S, ROOT, UNPACKED, wait_for
from tests.system.watching import get, rows

PROMTOOL = UNPACKED / "usr/bin/promtool"
MONITORING = ROOT / "deploy/monitoring"
UNITS = ["twinsm.service", "twinsm@ib1.service", "twinsm-observer.service",
         "twinsm-observer@ib1.service"]
# For looking into one fault. Any other series needs a panel or a rule.
UNPLOTTED = set("""
    config_match hosts_moved peer_heard port_up role last_drill_gap_seconds last_takeover_quiet
    long_steps_total longest_recent_step_seconds digests_compared_total hosts_refreshed_total
    managers_ignored_total mft_blocks_written_total peer_connections_refused_total
    peer_letters_skipped_total replicated_bytes_total snapshots_sent_total
    sa_queries_deferred_total sa_queries_shed_total sa_queries_sliced_total sa_relayed_total
    sa_replies_fenced_total sa_reports_total sa_retries_merged_total sa_services_expired_total
    sa_strangers_total sa_tables_abandoned_total sa_unrelayed_total sa_unsupported_total
    sa_writes_shed_total traps_received_total umad_duplicate_replies_total umad_received_total
    umad_sent_total umad_unreadable_total""".split())


def run(*command, **arguments):
    done = subprocess.run(command, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
                          **arguments)
    assert done.returncode == 0, done.stdout
    return done.stdout


class Installed(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        folder = tempfile.TemporaryDirectory()
        cls.addClassCleanup(folder.cleanup)
        cls.prefix = Path(folder.name)
        run("cmake", "--install", BUILD, "--prefix", cls.prefix)
        cls.environment = os.environ | {
            "PATH": f"{cls.prefix}/bin:{cls.prefix}/sbin:{os.environ['PATH']}",
            "MANPATH": f"{cls.prefix}/share/man:",
        }

    def run_installed(self, *command):
        return run(*command, env=self.environment, cwd=self.prefix / "lib/systemd/system")

    def test_units_are_valid(self):
        # A line that systemd cannot read is only a warning.
        self.assertEqual(self.run_installed("systemd-analyze", "verify", *UNITS), "")

    def test_unit_is_hardened(self):
        self.run_installed("systemd-analyze", "security", "--offline=true", "--threshold=25",
                           "./twinsm.service")

    def test_observer_units_leave_opensm_running(self):
        for name in ("twinsm-observer.service", "twinsm-observer@.service"):
            unit = (self.prefix / "lib/systemd/system" / name).read_text()
            self.assertNotRegex(unit, "Conflicts=.*opensm")
            self.assertRegex(unit, "ExecStart=.* --observe_only")

    def test_unit_command_takes_the_sample_config(self):
        unit = (self.prefix / "lib/systemd/system/twinsm.service").read_text()
        share = self.prefix / "share/twinsm"
        command = re.search("^ExecStart=(.*)", unit, re.MULTILINE)[1].replace(
            "/etc/twinsm", str(share))
        sample = share / "twinsm.conf"
        sample.write_text(sample.read_text().replace("/etc/twinsm", str(share)))
        run(self.prefix / "bin/twinsmctl", "keygen", share / "pair.key")
        self.assertNotRegex(run(*command.split(), "--check-config"), "warning|unsupported")

    def test_man_pages_render_all_of_the_help(self):
        for program in ("twinsm", "twinsmctl"):
            page = self.run_installed("man", "--warnings", "--no-hyphenation", program)
            self.assertNotIn("warning:", page)
            words = re.findall(r"--[\w-]+|(?<=\n  )\w+", self.run_installed(program, "--help"))
            self.assertIn("--help", words)
            for word in words:
                self.assertIn(word, page)

    def complete(self, *words):
        script = f"""source {self.prefix}/share/bash-completion/completions/$1
            COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
            "_$1" "$1" "${{@: -1}}" "${{@: -2:1}}"
            echo "${{COMPREPLY[@]}}" """
        return set(self.run_installed("bash", "-c", script, "-", *words).split())

    def test_completion(self):
        self.assertEqual(self.complete("twinsm", "--check"), {"--check-config"})
        self.assertEqual(self.complete("twinsmctl", "-S", "/a", "hand"), {"handover"})
        self.assertEqual(self.complete("twinsmctl", "-S", "s"), set())
        self.assertEqual(self.complete("twinsmctl", "--s"), {"--socket"})
        self.assertEqual(self.complete("twinsmctl", "status", ""), {"--json", "--watch"})
        self.assertEqual(self.complete("twinsmctl", "drill", "--mode", "h"), {"handover", "hang"})
        self.assertEqual(self.complete("twinsmctl", "quarantine", "c"), {"clear"})
        self.assertEqual(self.complete("twinsmctl", "partition", "d"), {"delete"})
        self.assertEqual(self.complete("twinsmctl", "baseline", ""), {"accept", "load"})
        self.assertEqual(self.complete("twinsmctl", "partition", "add", "a", "-"), {"--index0"})


class Monitoring(SystemTest):
    def test_alert_rules(self):
        run(PROMTOOL, "test", "rules", MONITORING / "alerts_test.yml")

    def test_dashboard_queries_parse(self):
        panels = json.loads((MONITORING / "dashboard.json").read_text())["panels"]
        rules = [{"record": f"panel{panel['id']}{target['refId']}",
                  "expr": target["expr"].replace("$__rate_interval", "1m")}
                 for panel in panels for target in panel["targets"]]
        file = self.fabric.folder / "rules"
        file.write_text(json.dumps({"groups": [{"name": "dashboard", "rules": rules}]}))
        run(PROMTOOL, "check", "rules", file)

    def test_metrics_are_valid_and_match_rules_and_dashboard(self):
        pair = self.new_pair(perfmgr="TRUE", perfmgr_port_metrics="TRUE", perfmgr_sweep_time_s=1)
        master, _ = pair.start()
        self.assertEqual(master.ctl("drill").returncode, 0)
        wait_for("a round of counters", lambda: any(
            (twin.status()["traffic"] or {}).get("ports") for twin in pair.twins))
        observer = self.new_single("node2", observe_only="TRUE", sweep_interval=1)
        observer.start()
        wait_for("the observer's rounds",
                 lambda: observer.status().get("observer", {}).get("table_round_us"))
        exported = set()
        for twin in (*pair.twins, observer):
            metrics = get(twin, "/metrics")[1]
            self.assertEqual(run(PROMTOOL, "check", "metrics", input=metrics), "")
            exported.update(re.findall(r"^twinsm_(\w+)", metrics, re.MULTILINE))
        used = {name for file in ("alerts.yml", "dashboard.json")
                for name in re.findall(r"twinsm_(\w+)", (MONITORING / file).read_text())}
        self.assertEqual(used, exported - UNPLOTTED)

    def test_every_alarm_alerts_and_shows_on_the_dashboard(self):
        twin = self.new_single()
        twin.start()
        twin.await_mastership()
        series = re.findall(r'^(twinsm_alarm\{name="(\w+)".*}) ', get(twin, "/metrics")[1], re.M)
        self.assertCountEqual([name for _, name in series],
                              [row["name"] for row in rows(twin, "alarms")])
        panels = json.loads((MONITORING / "dashboard.json").read_text())["panels"]
        shown, = (panel["targets"][0]["expr"] for panel in panels if panel["title"] == "Alarms")
        file = self.fabric.folder / "test"
        file.write_text(json.dumps({"rule_files": [str(MONITORING / "alerts.yml")], "tests": [{
            "interval": "1m",
            "input_series": [{"series": labels, "values": "1x5"} for labels, _ in series],
            "promql_expr_test": [
                {"expr": query, "eval_time": "5m",
                 "exp_samples": [{"labels": f'{{name="{name}"}}', "value": 1}
                                 for _, name in series]}
                for query in ('max by (name) (ALERTS{alertstate="firing"})',
                              shown.replace("$fabric", ".*"))]}]}))
        run(PROMTOOL, "test", "rules", file)


class Notify(SystemTest):
    def test_tells_systemd_of_readiness_life_and_stopping(self):
        systemd = self.fabric.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
        systemd.bind(str(self.fabric.folder / "notify"))
        systemd.settimeout(PATIENCE_S)
        pair = self.new_pair()
        pair.a.environment = {"NOTIFY_SOCKET": systemd.getsockname(), "WATCHDOG_USEC": "400000"}
        pair.a.start()
        self.assertIn(b"READY=1", systemd.recv(4096))
        pair.b.start()
        while b"could take over now" not in (notice := systemd.recv(4096)):
            self.assertIn(b"WATCHDOG=1", notice)
        pair.a.process.terminate()
        while b"STOPPING=1" not in systemd.recv(4096):
            pass
        systemd.close()
        self.assertEqual(pair.a.wait(), 0)
