"""The listings of members and services."""
import json
import struct

from tests.system.case import SystemTest
from tests.system.host import SET, Host, group
from tests.system.watching import get, rows

SERVICE_RECORD = 0x31
ALL_BUT_DATA = 0x77
FOREVER = 0xFFFFFFFF
KEY = b"secret-secret-16"


def register(host, service_id, name, lease_s=FOREVER):
    record = struct.pack(">Q16sH2xI16s64s64x", service_id, host.gid, 0xFFFF, lease_s, KEY, name)
    return host.ask(SET, SERVICE_RECORD, ALL_BUT_DATA, record)[0]


class Listings(SystemTest):
    def test_members(self):
        pair = self.new_pair()
        pair.start()
        one, two = Host(self.fabric, "node1"), Host(self.fabric, "node2")
        mlid = one.join(group(1))
        two.join(group(1))
        other = two.join(group(2))
        for twin in pair.twins:
            for words in (hex(mlid), str(mlid), group(1)):
                self.assertEqual([(row["name"], row["join_state"])
                                  for row in rows(twin, "members", words)],
                                 [("node1", "full"), ("node2", "full")])
            self.assertEqual([row["mlid"] for row in rows(twin, "members", "node2")],
                             [hex(mlid), hex(other)])
            self.assertEqual(len(rows(twin, "members")), 3)
            both = get(twin, f"/api/members?group={mlid}&node=node2")[1]
            self.assertEqual(len(json.loads(both)), 1)
            for words in ("0xffff", "0xfffe", group(3)):
                self.assertIn("no group has", twin.ctl("members", words).stderr)

    def test_services_show_no_key(self):
        pair = self.new_pair()
        pair.start()
        one, two = Host(self.fabric, "node1"), Host(self.fabric, "node2")
        self.assertFalse(register(one, 1, b"x" * 64) or register(one, 2, b"\x1b[2J\xff", 600) or
                         register(two, 0, b"store"))
        for twin in pair.twins:
            listed = rows(twin, "services")
            self.assertEqual(
                [(row["name"], int(row["service_id"], 16), row["service_name"],
                  bool(row["lease_s"])) for row in listed],
                [("node1", 1, "x" * 64, False), ("node1", 2, "\\u{1b}[2J\ufffd", True),
                 ("node2", 0, "store", False)])
            self.assertEqual(rows(twin, "services", "node2"), listed[2:])
            self.assertEqual(rows(twin, "services", "node3"), [])
            for text in (twin.ctl("services").stdout, get(twin, "/api/services")[1]):
                self.assertIn("store", text)
                self.assertNotRegex(text, f"(?i)secret|{KEY[:6].hex()}")
