"""The Debian package and its units, under a live systemd. See systemd_guest.py."""
import os
import re
import shutil
import sqlite3
import stat
import sys
import unittest
from contextlib import closing
from pathlib import Path

from tests.kernel.case import KernelTest
from tests.kernel.service import CONFIGS, STORES, Service, ServicePair, attempt, run
from tests.kernel.test_ipoib import Takeover
from tests.system.fabric import ROOT, UNPACKED, wait_for

MODULES = Path("/usr/lib/modules", os.uname().release)
PROVIDERS = Path("/etc/libibverbs.d")


def setUpModule() -> None:
    if Path("/proc/1/comm").read_text() != "systemd\n" or not Path("/dev/sim_hca").exists():
        raise RuntimeError("these tests run only in the guest; use `tests/run systemd`")
    print(run("systemctl", "--version").splitlines()[0], file=sys.__stderr__)
    for name in ("modprobe", "depmod", "rmmod"):
        run("ln", "-sf", UNPACKED / "bin/kmod", f"/usr/sbin/{name}")
    MODULES.mkdir(parents=True, exist_ok=True)
    run("mount", "-t", "tmpfs", "modules", MODULES)
    unittest.addModuleCleanup(run, "umount", MODULES)


def offer_modules(*names: str) -> None:
    """Leaves modprobe only these."""
    for module in MODULES.glob("*.ko.xz"):
        module.unlink()
    for name in names:
        shutil.copy(UNPACKED / f"lib/modules/{MODULES.name}/kernel/drivers/infiniband/core"
                    / f"{name}.ko.xz", MODULES)
    run("depmod")


def is_loaded(module: str) -> bool:
    return Path("/sys/module", module).exists()


def package() -> Path:
    [found] = ROOT.glob("build/package/twinsm_*.deb")
    return found


class PackageTest(KernelTest):
    """Each test has the package newly installed, and a pair that is set up but not started."""

    pair: ServicePair

    def first_package(self) -> Path:
        return package()

    def new_pair(self, **options: object) -> ServicePair:
        run("dpkg", "--install", self.first_package())
        self.addCleanup(run, "dpkg", "--purge", "twinsm")
        pair = ServicePair(self.fabric, ha_dead_after_ms=1000, **options)
        self.addCleanup(lambda: print(pair.a.log(), pair.b.log(), sep="\n---\n", file=sys.stderr))
        self.addCleanup(pair.stop)
        return pair


class Installing(PackageTest):
    def assert_idle(self, pair: ServicePair) -> None:
        for twin in pair.twins:
            self.assertEqual((twin.property("ActiveState"), twin.property("UnitFileState")),
                             ("inactive", "disabled"))

    def test_installing_starts_nothing_even_with_a_config(self) -> None:
        pair = self.new_pair()
        for twin in pair.twins:
            twin.write_config()
        run("dpkg", "--remove", "twinsm")
        run("dpkg", "--install", package())
        self.assert_idle(pair)
        self.assertEqual(pair.a.log(), "")
        self.assertEqual(self.fabric.port("head-a", "lid"), "0x0")
        self.show(unit=pair.a.property("ActiveState"), at_boot=pair.a.property("UnitFileState"))

    def test_removing_stops_and_disables_and_purging_deletes_the_store(self) -> None:
        pair = self.new_pair()
        pair.start()
        run("systemctl", "enable", pair.a.unit, pair.b.unit)
        pids = [twin.pid() for twin in pair.twins]
        # As a site's own target or drop-in would, this keeps the units in systemd's memory.
        run("systemd-run", "--remain-after-exit", "--unit=site",
            f"--property=After={pair.a.unit} {pair.b.unit}", "true")
        self.addCleanup(run, "systemctl", "stop", "site")
        run("dpkg", "--remove", "twinsm")
        self.assertFalse(any(Path(f"/proc/{pid}").exists() for pid in pids))
        self.assertEqual([twin.property("LoadState") for twin in pair.twins], ["not-found"] * 2)
        self.assertTrue(all((twin.state_dir / "state.db").exists() for twin in pair.twins))
        run("dpkg", "--install", package())
        self.assert_idle(pair)
        run("dpkg", "--purge", "twinsm")
        self.assertEqual((STORES.exists(), CONFIGS.exists()), (False, True))


class Starting(PackageTest):
    def unload(self, module: str) -> None:
        run("rmmod", module)
        self.addCleanup(run, "modprobe", module)
        self.addCleanup(offer_modules, module)

    def may_open(self, twin: Service, device: int) -> bool:
        """Whether the unit's device policy lets an open get as far as the driver."""
        node = Path("/dev/probe")
        os.mknod(node, stat.S_IFCHR | 0o600, device)
        result = attempt("sh", "-ec", f"echo $$ >/sys/fs/cgroup$0/cgroup.procs; : <>{node}",
                         twin.property("ControlGroup"))
        node.unlink()
        return "Operation not permitted" not in result.stderr

    def test_the_sandboxed_daemon_opens_its_devices_and_notifies(self) -> None:
        pair = self.new_pair(http_listen="127.0.0.1:7469")
        pair.b.options["http_listen"] = "[::1]:7469"
        PROVIDERS.mkdir()
        self.addCleanup(shutil.rmtree, PROVIDERS)
        (PROVIDERS / "rxe.driver").write_text("driver rxe\n")
        pair.start()
        for twin in pair.twins:
            process = Path(f"/proc/{twin.pid()}")
            status = dict(re.findall(r"(\w+):\s+(.*)", (process / "status").read_text()))
            self.assertEqual((int(status["CapEff"], 16), status["NoNewPrivs"], status["Seccomp"]),
                             (0, "1", "2"))
            devices = sorted(Path(path).name for path in map(os.path.realpath, process.glob("fd/*"))
                             if path.startswith("/dev/infiniband/"))
            self.assertRegex(" ".join(devices), r"^issm\d+ umad\d+ uverbs\d+$")
            wait_for("the P_Key event", lambda: twin.status()["pkey_event"]["result"] == "seen")
            self.assertFalse(self.may_open(twin, os.stat("/dev/sim_hca").st_rdev))
            wait_for("systemd to hear", lambda: "could take over" in twin.property("StatusText"))
            self.assertEqual(twin.status()["alarms"], [])
            self.show(unit=twin.unit, devices=" ".join(devices), says=twin.property("StatusText"))
        self.assertEqual(self.fabric.port("node1", "state"), "4: ACTIVE")

    def test_only_root_and_the_group_may_use_the_socket(self) -> None:
        pair = self.new_pair()
        pair.start()
        for twin in pair.twins:
            for groups, status in (("--groups=twinsm", 0), ("--clear-groups", 3)):
                result = attempt("setpriv", "--reuid=1000", "--regid=1000", groups,
                                 "twinsmctl", "-S", twin.socket, "check")
                self.assertEqual(result.returncode, status, result)

    def test_modules_that_are_not_loaded_are_loaded_first(self) -> None:
        pair = self.new_pair()
        offer_modules("ib_umad", "ib_uverbs")
        self.unload("ib_umad")
        self.unload("ib_uverbs")
        pair.start()
        majors = re.findall(r"(\d+) infiniband_verbs", Path("/proc/devices").read_text())
        self.assertTrue(majors)
        for major in majors:
            self.assertTrue(self.may_open(pair.a, os.makedev(int(major), 255)))
        self.assertEqual(pair.a.property("NRestarts"), "0")
        self.show(ib_umad=is_loaded("ib_umad"), ib_uverbs=is_loaded("ib_uverbs"))

    def test_it_starts_where_ib_uverbs_is_absent(self) -> None:
        pair = self.new_pair()
        offer_modules("ib_umad")
        self.unload("ib_uverbs")
        master, _ = pair.start()
        self.assertFalse(is_loaded("ib_uverbs"))
        self.assertEqual(master.ctl("check").returncode, 0)
        self.show(ib_uverbs=is_loaded("ib_uverbs"), unit=master.property("ActiveState"))

    def test_it_keeps_trying_until_the_driver_comes(self) -> None:
        twin = self.new_pair().a
        offer_modules()
        self.unload("ib_umad")
        twin.start("--no-block")
        self.show(journal=twin.await_log("ib_umad loaded?"))
        wait_for("two restarts", lambda: int(twin.property("NRestarts")) >= 2, pause_s=0.5)
        offer_modules("ib_umad")
        run("modprobe", "ib_umad")
        twin.await_mastership()


class Reloading(PackageTest):
    def test_a_reload_takes_effect_and_a_refused_one_fails(self) -> None:
        pair = self.new_pair()
        pair.start()
        for twin in pair.twins:
            pid = twin.pid()
            for priority, is_taken in ((9, True), ("high", False)):
                twin.options["sm_priority"] = priority
                twin.write_config()
                result = attempt("systemctl", "reload", twin.unit)
                self.assertEqual(result.returncode == 0, is_taken, result)
                self.assertEqual(twin.status()["self"]["priority"], 9)
                self.assertEqual((twin.pid(), twin.property("ActiveState")), (pid, "active"))
                self.show(unit=twin.unit, sm_priority=priority, exit_status=result.returncode)
            twin.await_log("high")
            twin.options["sm_priority"] = 9
            twin.write_config()
            run("systemctl", "reload", twin.unit)


class Failing(PackageTest, Takeover):
    def test_the_watchdog_kills_a_hung_master_and_it_returns_as_standby(self) -> None:
        self.master.hang()
        self.standby.await_mastership()
        self.show(journal=self.master.await_log("Watchdog timeout"))
        self.show(journal=self.master.await_log("Failed with result 'watchdog'"))
        self.assertEqual(self.pair.await_ready(), (self.standby, self.master))
        self.assertEqual([twin.property("NRestarts") for twin in (self.master, self.standby)],
                         ["1", "0"])
        self.master.stop()
        self.assert_unnoticed("silence")

    def test_a_stop_hands_over(self) -> None:
        self.master.stop()
        self.show(result=self.master.property("Result"))
        self.assert_unnoticed("handover")


class Upgrading(PackageTest, Takeover):
    def first_package(self) -> Path:
        """The same files, under a lower version."""
        tree, older = self.fabric.folder / "older", self.fabric.folder / "older.deb"
        run("dpkg-deb", "--raw-extract", package(), tree)
        run("sed", "-i", "/^Version:/s/$/~older/", tree / "DEBIAN/control")
        run("dpkg-deb", "-Znone", "--build", tree, older)
        return older

    def runs_what_is_installed(self, twin: Service) -> bool:
        return os.readlink(f"/proc/{twin.pid()}/exe") == "/usr/sbin/twinsm"

    def upgrade(self, twin: Service) -> None:
        pids = [twin.pid() for twin in self.pair.twins]
        self.show(dpkg=re.findall("Unpacking.*", run("dpkg", "--install", package()))[0])
        self.assertEqual([twin.pid() for twin in self.pair.twins], pids)
        self.assertEqual(twin.property("UnitFileState"), "enabled")
        self.assertEqual(twin.property("NeedDaemonReload"), "no")
        self.assertFalse(self.runs_what_is_installed(twin))
        run("systemctl", "restart", twin.unit)
        self.assertTrue(self.runs_what_is_installed(twin))
        wait_for("check to pass", lambda: twin.ctl("check").returncode == 0, pause_s=0.5)

    def test_one_head_at_a_time(self) -> None:
        run("systemctl", "enable", self.master.unit, self.standby.unit)
        self.upgrade(self.standby)
        self.assertEqual(self.standby.ctl("handover").returncode, 0)
        self.upgrade(self.master)
        self.assertEqual(self.pair.await_ready(), (self.standby, self.master))
        self.master.stop()
        self.assert_unnoticed("handover")


class LosingTheStore(PackageTest):
    def rows(self, twin: Service) -> int:
        try:
            with closing(sqlite3.connect(f"file:{twin.state_dir}/state.db?immutable=1",
                                         uri=True)) as store:
                return sum(line.startswith("INSERT") for line in store.iterdump())
        except sqlite3.Error:
            return 0

    def start(self) -> ServicePair:
        pair = self.new_pair()
        pair.start()
        self.lids = pair.a.ctl("guid2lid").stdout
        self.pids = [twin.pid() for twin in pair.twins]
        for twin in pair.twins:
            self.await_stored(twin)
        return pair

    def await_stored(self, twin: Service) -> None:
        wait_for(f"the store of {twin.unit}",
                 lambda: self.rows(twin) >= self.lids.count("\n0x") > 0, pause_s=1)

    def assert_unharmed(self, pair: ServicePair) -> None:
        self.assertEqual([twin.pid() for twin in pair.twins], self.pids)
        self.assertEqual([twin.ctl("guid2lid").stdout for twin in pair.twins], [self.lids] * 2)

    def remove(self, folder: Path) -> None:
        # In one step, or the daemon might write in it again meanwhile.
        shutil.rmtree(folder.rename(folder.with_name("doomed")))

    def test_an_instance_makes_its_folder_again(self) -> None:
        pair = self.start()
        self.remove(pair.b.state_dir)
        self.await_stored(pair.b)
        self.assert_unharmed(pair)
        self.show(rows_written_again=self.rows(pair.b))

    def test_the_top_folder_can_be_given_back_to_running_daemons(self) -> None:
        pair = self.start()
        self.remove(STORES)
        for twin in pair.twins:
            self.show(unit=twin.unit, journal=twin.await_log("Read-only file system"))
            twin.await_alarm("disk_trouble")
        self.assert_unharmed(pair)
        STORES.mkdir(mode=0o700)
        for twin in pair.twins:
            run("systemctl", "bind", twin.unit, STORES)
            self.await_stored(twin)
        wait_for("the alarms to end", lambda: not pair.a.status()["alarms"], pause_s=0.5)
        self.assert_unharmed(pair)
        self.show(rows_written_again=self.rows(pair.a))

    def test_a_restart_makes_the_top_folder_and_the_twin_fills_it(self) -> None:
        pair = self.start()
        times_told = self.fabric.counts("node1")["times_told"]
        self.remove(STORES)
        for twin in pair.twins:
            twin.await_alarm("disk_trouble")
            twin.stop()
            twin.start()
            pair.await_ready()
            self.await_stored(twin)
            self.assertEqual(twin.ctl("guid2lid").stdout, self.lids)
        self.assertEqual(self.fabric.counts("node1")["times_told"], times_told)
