"""One history for the pair, through crashes, absences and a failing disk."""
import contextlib
import resource
import sqlite3
from datetime import datetime, timedelta

from tests.system.case import SystemTest
from tests.system.fabric import wait_for
from tests.system.watching import rows


def story(twin, *words):
    return [row["event"] for row in rows(twin, "events", "--since", "1h", *words)
            if row["event"] in ("host_down", "host_up")]


class History(SystemTest):
    def unplug(self, twin, node):
        self.fabric.console(f'Unlink "{node}"')
        wait_for(f"{node} to go", lambda: f"{node} went down" in twin.log())

    def start_single(self, **options):
        twin = self.new_single(**options)
        twin.start()
        wait_for("the fabric", lambda: "node9" in twin.ctl("nodes").stdout)
        return twin, twin.options["state_dir"] / "history.db"

    def test_outlives_a_crash_an_absence_and_a_lost_file(self):
        pair = self.new_pair()
        first, second = pair.start()
        self.unplug(first, "node1")
        first.status()
        first.kill()
        second.await_mastership()
        self.assertEqual(story(second, "--node", "node1"), ["host_down"])
        self.unplug(second, "node10")
        first.start()
        pair.await_ready()
        wait_for("the absent twin to catch up", lambda: len(story(first)) == 2)
        pair.stop()
        file = first.options["state_dir"] / "history.db"
        file.write_bytes(b"no database" * 500)
        with contextlib.closing(sqlite3.connect(second.options["state_dir"] / file.name)) as db:
            with db:
                db.executemany("INSERT INTO events VALUES (NULL, 1, ?, 5, NULL, 'info', 'a', 'b')",
                               [(n,) for n in range(1000)])
        pair.start()

        def lines(twin):
            every = rows(twin, "events", "--until", "0s")
            return sorted((row["event"], row["text"]) for row in every)

        wait_for("the same history", lambda: "node10" in first.ctl("events").stdout
                 and lines(first) == lines(second))
        self.assertEqual(lines(first).count(("a", "b")), 1000)
        self.assertEqual(story(first), ["host_down"] * 2)
        self.assertEqual(len(rows(first, "events")), 1000)
        self.assertTrue(file.with_suffix(".db.damaged").exists())

    def test_filters(self):
        twin, _ = self.start_single()
        twin.await_mastership()
        guid, = (row["to_guid"] for row in rows(twin, "links") if row["to"] == "node1")
        wait_for("the baseline", lambda: twin.ctl("baseline", "accept").returncode == 0)
        self.unplug(twin, "node1")
        self.unplug(twin, "node10")
        self.assertEqual(story(twin, "--node", guid), ["host_down"])
        self.assertEqual(story(twin, "--node", "leaf3"), ["host_down"])
        last = rows(twin, "events", "--node", "node10")[-1]
        self.assertEqual((last["head"], last["level"]), ("head-a", "warning"))
        just_before = datetime.fromisoformat(last["time"]) - timedelta(milliseconds=1)
        self.assertNotIn(last, rows(twin, "events", "--until", just_before.isoformat()))
        self.assertIn(last, rows(twin, "events", "--since", last["time"], "--until", last["time"]))
        for since in (last["time"], last["time"][11:16] + "Z", last["time"][:16] + "Z", "1h30m"):
            self.assertIn(last, rows(twin, "events", "--since", since), since)
        self.assertEqual(rows(twin, "events", "--until", "2001-01-01"), [])
        for words in ("--since 1", "--since 25:00", "--until x", "--since 1h --until 2h"):
            self.assertEqual(twin.ctl("events", *words.split()).returncode, 3, words)

    def test_full_disk_loses_no_line(self):
        twin, _ = self.start_single(log_file="/dev/null")
        twin.await_mastership()
        self.assertEqual(story(twin), [])
        usual = resource.prlimit(twin.process.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(twin.process.pid, resource.RLIMIT_FSIZE, (0, usual[1]))
        self.fabric.console('Unlink "node1"')
        wait_for("the line", lambda: story(twin) == ["host_down"])
        self.assertTrue(twin.status()["counters"]["history_failures"])
        resource.prlimit(twin.process.pid, resource.RLIMIT_FSIZE, usual)
        twin.stop()
        twin.start()
        twin.await_mastership()
        self.assertEqual(story(twin), ["host_down"])

    def test_observer_makes_no_store_and_needs_no_file(self):
        twin, file = self.start_single(observe_only="TRUE")
        twin.stop()
        self.assertEqual([path.name for path in file.parent.glob("*.db")], [file.name])
        file.unlink()
        file.mkdir()
        twin, _ = self.start_single(observe_only="TRUE")
        self.assertIn("cannot use", twin.ctl("events", "--since", "1h").stderr)
        self.assertIn("daemon_starting", twin.ctl("events").stdout)
