"""A site's own files, included from twinsm.conf."""
import json
import subprocess

from tests.system.case import SystemTest
from tests.system.fabric import BUILD, wait_for

UNKNOWN = "".join(f"colour_{letter} 1\n" for letter in "abcdefgh")


class SiteFiles(SystemTest):
    def setUp(self):
        super().setUp()
        self.pair = self.new_pair()
        for twin in self.pair.twins:
            twin.options |= {"include": "opensm.conf", "guid2lid_file": twin.folder / "guid2lid"}
        self.write("opensm.conf", UNKNOWN + "virt_enabled 2\n")
        self.master, self.standby = self.pair.start()

    def write(self, name, text):
        for twin in self.pair.twins:
            (twin.folder / name).write_text(text)

    def check(self, *flags):
        return subprocess.run(
            [BUILD / "twinsm", "--check-config", "-F", self.master.folder / "twinsm.conf", *flags],
            capture_output=True, text=True, check=False)

    def test_losses_come_first(self):
        self.assertRegex(self.master.ctl("status").stdout,
                         r"Unsupported +\S+/opensm.conf:9: virt_enabled .*\nWarnings ")
        self.write("guid2lid", "0x1 0x0100 0x0100\n")
        lines = self.check().stdout.splitlines()
        self.assertRegex(lines[0], "^unsupported: .* virt_enabled")
        self.assertRegex(lines[-3], "^Summary: 1 unsupported, 8 warnings, ")
        self.assertEqual(lines[-2], "The site would lose: virt_enabled.")
        strict = self.check("--json", "--strict")
        report = json.loads(strict.stdout)
        self.assertEqual((strict.returncode, report["would_run"], report["passes"]),
                         (1, True, False))
        self.assertEqual((report["losses"], report["findings"][0]["line"]), (["virt_enabled"], 9))

    def test_an_edited_guid2lid_counts_only_when_honoured(self):
        self.write("guid2lid", f"{self.fabric.port_guid('node5')} 0x0123 0x0123\n")
        wait_for("the store", lambda: "holds a store" in self.check().stdout)
        self.assertNotRegex(self.check().stdout, "honoured: .*guid2lid")
        self.master.ctl("reload")
        self.assertNotIn("0x0123", self.master.ctl("guid2lid").stdout)
        self.write("opensm.conf", "honor_guid2lid_file TRUE\n")
        self.assertIn("both twins", self.standby.ctl("reload").stdout)
        wait_for("the new LID", lambda: self.fabric.lids()["node5"] == 0x123)
        self.pair.await_ready()
        self.assertIn("0x0123", self.standby.ctl("guid2lid").stdout)
