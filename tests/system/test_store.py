"""The daemon with a state_dir that is damaged, removed, full or from a later release."""
import contextlib
import os
import resource
import shutil
import sqlite3

from tests.system.case import SystemTest
from tests.system.fabric import wait_for
from tests.system.host import Host, group


def alarms(twin):
    return [alarm["name"] for alarm in twin.status()["alarms"]]


class Store(SystemTest):
    def setUp(self):
        super().setUp()
        self.pair = self.new_pair()
        self.master, self.standby = self.pair.start()
        self.file = self.standby.options["state_dir"] / "state.db"

    def test_standby_alone_brings_back_mlids_and_reservations(self):
        host = Host(self.fabric, "node2")
        host.join(group(1))
        mlid = host.join(group(2))
        host.leave(group(1))
        absent = self.fabric.port_guid("node7")
        self.fabric.console('Clear "node7"')
        wait_for("node7 to be missed", lambda: "node7" not in self.standby.ctl("nodes").stdout)
        reserved = self.standby.ctl("guid2lid").stdout
        self.assertIn(absent, reserved)
        self.standby.stop()
        self.master.kill()
        self.standby.start()
        self.standby.await_mastership()
        self.assertEqual(self.standby.ctl("guid2lid").stdout, reserved)
        self.assertEqual(host.join(group(2)), mlid)

    def test_damaged_file_is_kept_and_reported_until_it_is_taken_away(self):
        self.standby.stop()
        self.file.write_bytes(damaged := self.file.read_bytes()[:5000])
        self.standby.start()
        self.pair.await_ready()
        self.master.await_alarm("store_damaged")
        kept = self.file.with_name("state.db.damaged-1")
        self.assertEqual(kept.read_bytes(), damaged)
        kept.unlink()
        wait_for("the alarm to end", lambda: not alarms(self.master))

    def test_harm_under_a_running_twin_loses_nothing(self):
        def empty():
            for file in self.file.parent.iterdir():
                # The twin may have noticed the first file, and be starting afresh.
                with contextlib.suppress(FileNotFoundError):
                    os.truncate(file, 0)

        def remove():
            self.file.parent.rename(removed := self.standby.folder / "removed")
            shutil.rmtree(removed)

        def is_written():
            return self.file.exists() and self.file.stat().st_size

        absent = self.fabric.port_guid("node7")
        self.fabric.console('Clear "node7"')
        wait_for("node7 to be missed", lambda: "node7" not in self.standby.ctl("nodes").stdout)
        for harm in (empty, remove):
            wait_for("the store to be written", is_written)
            harm()
        wait_for("the store to be written", is_written)
        empty()
        self.standby.stop()
        self.master.kill()
        self.standby.start()
        self.standby.await_mastership()
        self.assertIn(absent, self.standby.ctl("guid2lid").stdout)

    def test_newer_format_is_refused_and_untouched(self):
        self.standby.stop()
        with contextlib.closing(sqlite3.connect(self.file)) as database:
            database.execute("PRAGMA user_version = 99")
        before = self.file.read_bytes()
        self.standby.start()
        self.assertEqual(self.standby.wait(), 1)
        self.assertIn("newer twinsm", self.standby.log())
        self.assertEqual(self.file.read_bytes(), before)

    def test_full_disk_is_an_alarm_and_no_outage(self):
        host, pid = Host(self.fabric, "node2"), self.master.process.pid
        usual = resource.prlimit(pid, resource.RLIMIT_FSIZE)
        resource.prlimit(pid, resource.RLIMIT_FSIZE, (0, usual[1]))
        host.join(group(1))
        self.master.await_alarm("disk_trouble")
        host.join(group(2))
        self.pair.await_ready()
        resource.prlimit(pid, resource.RLIMIT_FSIZE, usual)
        wait_for("the alarm to end", lambda: not alarms(self.master))
