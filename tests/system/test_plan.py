"""--plan and the guard of a first start, beside the real OpenSM."""
import json
import subprocess

from tests.system.case import SystemTest
from tests.system.fabric import BUILD, PATIENCE_S
from tests.system.opensm import OpenSM

TENANTS = "Default=0x7fff: ALL=limited, SELF=full;\nred=0x10: ALL_CAS=full;\n"


class BesideOpenSM(SystemTest):
    def start_opensm(self, rules="", **options):
        self.opensm = OpenSM(self.fabric, "head-b", sm_priority=1, **options)
        (self.opensm.folder / "partitions.conf").write_text(rules or "Default=0x7fff: ALL=full;")
        self.opensm.start()
        self.opensm.await_log("SUBNET UP")
        self.twin = self.new_single(sm_priority=10)

    def plan(self, *flags):
        self.twin.write_config()
        process = self.fabric.spawn_on(
            "head-a", [BUILD / "twinsm", "-F", self.twin.folder / "twinsm.conf", *flags],
            stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        output, errors = process.communicate(timeout=PATIENCE_S)
        self.fabric.forget(process)
        return subprocess.CompletedProcess(flags, process.returncode, output, errors)

    def report(self, *flags):
        run = self.plan(*flags, "--json")
        self.assertEqual(run.returncode, 0, run.stderr)
        return json.loads(run.stdout)

    def dump(self):
        path = self.fabric.folder / "dump"
        path.write_text(self.fabric.run("ibnetdiscover"))
        return path

    def test_plan_foretells_a_start_that_moves_nothing(self):
        self.start_opensm()
        lids, routes = self.fabric.lids(), self.fabric.routes()
        live, offline = self.report("--plan"), self.report(f"--plan={self.dump()}")
        self.assertEqual((live["verdict"], live["lid_changes"], live["routes_changed"]),
                         ("safe", 0, 0))
        self.assertEqual(live["heaviest_link"], live["heaviest_link_now"])
        self.assertEqual((offline["hosts"], offline["tiers"], offline["routes_changed"]),
                         (live["hosts"], 2, None))
        self.assertRegex(self.plan("--plan").stdout, r"\ASAFE")
        self.assertEqual(self.fabric.master_guid(), self.opensm.guid)

        self.opensm.kill()
        self.twin.start()
        self.twin.await_mastership()
        self.assertEqual((self.fabric.lids(), self.fabric.routes()), (lids, routes))

    def test_missing_lines_are_refused_until_forced(self):
        self.start_opensm(TENANTS, lmc=1)
        run = self.plan("--plan")
        self.assertEqual(run.returncode, 3)
        self.assertRegex(run.stdout, r"(?s)\ANOT SAFE.*LMC 1 to 0.*lose P_Key 0x0010.*to full")
        self.assertEqual(self.plan(f"--plan={self.dump()}").returncode, 3)

        self.twin.start()
        self.assertEqual(self.twin.wait(), 3)
        self.assertRegex(self.twin.log(), r"(?s)see lmc.*see partition_config.*force_first_start")
        self.assertEqual(self.fabric.master_guid(), self.opensm.guid)

        self.assertEqual(self.report("--plan", "--force_first_start")["verdict"], "disruptive")
        self.twin.options |= {"lmc": 1,
                              "partition_config_file": self.opensm.folder / "partitions.conf"}
        self.assertEqual(self.report("--plan")["verdict"], "safe")

    def test_master_with_another_key_is_named(self):
        self.start_opensm(sm_key="0x55")
        run = self.plan("--plan")
        self.assertEqual(run.returncode, 3)
        self.assertRegex(run.stdout, r"(?s)\ANOT SAFE.*head-b.* is master with another sm_key")
        self.assertNotIn("0x55", run.stdout)

    def test_lost_ipoib_and_a_moved_key_are_shown(self):
        self.start_opensm("Default=0x7fff, ipoib: ALL=full;\nred=0x10: ALL=full;")
        rules = self.twin.folder / "partitions.conf"
        rules.write_text("Default=0x7fff: ALL=full;\nred=0x10, indx0: ALL=full;")
        self.twin.options["partition_config_file"] = rules
        self.assertRegex(self.plan("--plan").stdout, r"(?s)\ANOT SAFE.*IPoIB would not work")

    def test_what_if_a_part_fails(self):
        self.start_opensm()
        dump = f"--plan={self.dump()}"
        whole = self.report(dump)
        spine = self.report(dump, "--without", "spine1")
        self.assertEqual((spine["heaviest_link"], spine["without"]["hosts_cut_off"]),
                         (2 * whole["heaviest_link"], 0))
        self.assertGreater(spine["routes_changed"], 0)
        for leaf in ("leaf1", "leaf2"):
            self.assertGreaterEqual(
                self.report("--plan", "--without", leaf)["without"]["hosts_cut_off"], 4)
        self.assertRegex(self.plan(dump, "--without", "leaf1:2").stdout,
                         r"(?s)\ANOT SAFE without.*leaf1 port 2 to node1")
        self.assertIn("--without: no port", self.plan(dump, "--without", "leaf9").stderr)
        self.assertEqual(self.plan("--without", "spine1").returncode, 2)

    def test_written_routes_load_as_an_lfts_file(self):
        self.start_opensm()
        dump, tables = self.dump(), self.fabric.folder / "lfts"
        planned = self.report("--plan", str(dump), "--write-lfts", tables)
        loaded = self.report(f"--plan={dump}", "-R", "file", "-U", tables)
        self.assertEqual((loaded["engine"], loaded["heaviest_link"], loaded["alarms"]),
                         ("file", planned["heaviest_link"], []))

    def test_bad_dump_gets_its_line(self):
        self.start_opensm()
        dump = self.dump()
        dump.write_text(dump.read_text().replace("\n[1]", "\n[x]", 1))
        run = self.plan(f"--plan={dump}")
        self.assertEqual(run.returncode, 1)
        self.assertRegex(run.stderr, r"dump:\d+: ")
        self.assertIn("cannot be read", self.plan("--plan=/no/such/dump").stderr)
