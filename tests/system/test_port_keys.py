"""A key for each port, as an administrator meets it. ibsim enforces no M_Key."""
import subprocess

from tests.system.case import SystemTest
from tests.system.fabric import BUILD


class PortKeys(SystemTest):
    def twinsm(self, twin, *flags):
        return subprocess.run([BUILD / "twinsm", "-F", twin.folder / "twinsm.conf", *flags],
                              capture_output=True, text=True, check=False)

    def test_only_the_options_file_gives_a_key_away(self):
        pair = self.new_pair(m_key="0x5ec7e75ec7e7", m_key_per_port="TRUE")
        master, standby = pair.start()
        keys = [self.twinsm(master, "--show-m-key", twin.guid).stdout for twin in pair.twins]
        self.assertRegex(keys[0], r"^0x[0-9a-f]{16}\n$")
        self.assertNotEqual(*keys)
        self.assertEqual(self.twinsm(master, "--show-m-key", "node5").returncode, 2)

        cables = standby.ctl("neighbors").stdout
        self.assertIn(f"{master.guid}:1 0x", cables)
        (master.folder / "neighbors").write_text(cables)
        (master.folder / "guid2mkey").write_text(f"{master.guid} {keys[0]}\n")
        master.options["guid2lid_file"] = master.folder / "guid2lid"
        master.write_config()
        check = self.twinsm(master, "--check-config").stdout
        for name in ("guid2mkey", "neighbors"):
            self.assertIn(f"honoured: {master.folder / name}", check)

        shown = check + cables + master.log() + "".join(
            master.ctl(command, "--json").stdout for command in ("status", "nodes", "links"))
        for key in (*keys, "0x00005ec7e75ec7e7"):
            self.assertNotIn(key.strip()[6:], shown)
