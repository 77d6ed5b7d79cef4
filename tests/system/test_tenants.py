"""Partitions at run time, by twinsmctl and by the API."""
import base64
import http.client
import json
import socket
import ssl
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from tests.system.case import SystemTest
from tests.system.fabric import wait_for
from tests.system.twin import reserve_address

POLICY = "Default=0x7fff, ipoib: ALL=limited, SELF=full;\nblue=0x10: ALL=full;\n"
SECRET = "s3cr#et:1"
BASIC = "Basic " + base64.b64encode(f"cloud:{SECRET}".encode()).decode()
ABSENT = "00000000deadbeef"


def call(twin, method, path, body=None, authorization=BASIC, prefix="/ufmRest", tls=None):
    """The status, and the answer as JSON."""
    address = twin.options["api_listen"]
    connection = (http.client.HTTPSConnection(address, timeout=30, context=tls) if tls
                  else http.client.HTTPConnection(address, timeout=30))
    try:
        connection.request(method, prefix + path,
                           json.dumps(body) if isinstance(body, dict) else body,
                           {"Authorization": authorization} if authorization else {})
        response = connection.getresponse()
        return response.status, json.loads(response.read())
    finally:
        connection.close()


class Tenants(SystemTest):
    def setUp(self):
        super().setUp()
        self.policy, self.users = self.fabric.folder / "policy", self.fabric.folder / "users"
        self.policy.write_text(POLICY)
        self.users.write_text(f"# who may\ncloud:{SECRET}\n")
        self.pair = self.new_pair(partition_config_file=self.policy, api_users_file=self.users,
                                  m_key="0x1234abcd", sa_key="0x5678abcd")
        for twin in self.pair.twins:
            twin.options["api_listen"] = reserve_address(self.fabric)
        self.one, self.two = (self.fabric.port_guid(node)[2:] for node in ("node1", "node2"))

    def start(self):
        self.master, self.standby = self.pair.start()

    def await_keys(self, *wanted, node="node1"):
        """The table from slot 0 to its last key."""
        def has_them():
            table = self.fabric.run("smpquery", "-D", "pkeys", "0", node=node).split()
            keys = [int(word, 16) for word in table if word.startswith("0x")]
            return keys[:len(wanted)] == list(wanted) and not any(keys[len(wanted):])

        wait_for(f"{node} to hold {wanted}", has_them)

    def grant(self, twin, method, path, body=None, **how):
        """Twice, since clients repeat themselves."""
        for _ in range(2):
            self.assertEqual(call(twin, method, path, body, **how), (200, {}))

    def run_ctl(self, twin, *words):
        result = twin.ctl(*words)
        self.assertEqual(result.returncode, 0, result.stderr)
        return result.stdout

    def test_twinsmctl_on_either_head(self):
        self.start()
        for twin in self.pair.twins:
            self.run_ctl(twin, "partition", "create", "red", "0x20", "--mtu", "1024", "--rate=2.5")
            self.run_ctl(twin, "partition", "add", "red", "node1", f"0x{ABSENT}=limited")
            self.await_keys(0x7fff, 0x8010, 0x8020)
            self.assertRegex(self.run_ctl(twin, "groups"), "ff12:401b:8020::ffff:ffff .* 1024 +2.5")
            self.assertRegex(self.run_ctl(twin, "partition", "show", "0x20"),
                             f"(?s){self.one} +full +no +node1.*{ABSENT} +limited +no +.no such")
            red, = json.loads(self.run_ctl(twin, "partition", "show", "red", "--json"))
            self.assertEqual([member["matches_port"] for member in red["members"]], [True, False])
            self.run_ctl(twin, "partition", "remove", "red", self.one)
            self.await_keys(0x7fff, 0x8010)
            self.run_ctl(twin, "partition", "delete", "red")
            for words, reason in [(("add", "red", "node1"), "no partition is called"),
                                  (("add", "blue", "node1"), "only the partitions file"),
                                  (("create", "red", "0x20", "nobody"), "no port"),
                                  (("create", "red", "0x20", "--mtu", "big"), "MTU must be")]:
                refused = twin.ctl("partition", *words)
                self.assertEqual(refused.returncode, 1)
                self.assertIn(reason, refused.stderr)
            self.assertEqual(twin.ctl("partition", "add", "red").returncode, 3)

    def test_export_takes_the_place_of_what_outlived_both_twins(self):
        def members():
            rows = json.loads(self.run_ctl(self.standby, "partitions", "--json"))
            return [row | {"origin": None} for row in rows]

        self.start()
        many = [f"{0x5000 + number:#018x}" for number in range(700)]
        self.run_ctl(self.standby, "partition", "create", "red", "0x20", *many)
        self.run_ctl(self.standby, "partition", "add", "red", "node1", "--index0")
        before = members()
        self.assertEqual(len(before[1]["members"]), 701)
        for twin in self.pair.twins:
            twin.kill()
        self.start()
        self.assertEqual(members(), before)
        self.policy.write_text(self.run_ctl(self.standby, "partition", "export"))
        for twin in self.pair.twins:
            self.assertIn("which the run-time partition red has", twin.ctl("reload").stderr)
        self.run_ctl(self.master, "partition", "delete", "red")
        self.run_ctl(self.master, "reload")
        self.assertEqual(members(), before)
        self.await_keys(0x8020, 0x8010, 0x7fff)

    def drive_each_route(self, twin, **how):
        def get(path):
            status, answer = call(twin, "GET", path, **how)
            self.assertEqual(status, 200, answer)
            return answer

        def memberships():
            return {member["guid"]: member["membership"]
                    for member in get("/resources/pkeys/0x1a?guids_data=true")["guids"]}

        self.assertIn("ufm_release_version", get("/app/ufm_version/"))
        self.assertEqual(get("/app/smconf"), {
            "subnet_prefix": "0xfe80000000000000", "m_key": "0x" + "f" * 16,
            "sm_key": "0x0000000000000001", "sa_key": "0x" + "f" * 16, "m_key_per_port": False})
        ports = {port["guid"]: port for port in get("/resources/ports?sys_type=Computer")}
        self.assertEqual(len(ports), 16)
        self.assertEqual((ports[self.one]["system_name"], ports[self.one]["logical_state"]),
                         ("node1", "Active"))
        self.assertEqual(get("/resources/pkeys/0x1a"), {})
        qos = {"mtu_limit": 4, "service_level": 3, "rate_limit": 2.5}
        self.assertEqual(
            call(twin, "PUT", "/resources/pkeys/qos_conf", {"pkey": "0x1a"} | qos, **how)[0], 404)

        self.grant(twin, "POST", "/resources/pkeys/", {
            "pkey": "0x001A", "guids": [self.one, ABSENT], "index0": False, "ip_over_ib": True,
            "membership": "full"}, **how)
        self.await_keys(0x7fff, 0x8010, 0x801a)
        self.grant(twin, "PUT", "/resources/pkeys/qos_conf", {"pkey": "0x1a"} | qos, **how)
        self.assertEqual(get("/resources/pkeys?qos_conf=true")["0x1a"],
                         {"partition": "api_pkey_0x1a", "ip_over_ib": True, "qos_conf": qos})
        self.assertEqual(get("/resources/pkeys")["0x7fff"]["membership"], "limited")
        self.assertEqual(get("/resources/pkeys?guids_data=true")["0x1a"]["guids"][0],
                         {"guid": self.one, "index0": False, "membership": "full"})
        self.grant(twin, "POST", "/actions/remove_guids_from_pkey",
                   {"pkey": "0x1a", "guids": [self.one, ABSENT]}, **how)
        self.assertEqual(get("/resources/pkeys/0x1a"), {})
        self.await_keys(0x7fff, 0x8010)

        self.grant(twin, "POST", "/resources/pkeys/add",
                   {"pkey": "0x1a", "partition_name": "red", "ip_over_ib": False}, **how)
        self.assertEqual(get("/resources/pkeys/0x1a"), {"partition": "red", "ip_over_ib": False})
        self.grant(twin, "PUT", "/resources/pkeys", {"pkey": "0x1a", "guids": [ABSENT]}, **how)
        self.grant(twin, "PUT", "/resources/pkeys", {
            "pkey": "0x1a", "guids": [self.one, "0x" + self.two],
            "memberships": ["limited", "full"]}, **how)
        self.assertEqual(memberships(), {self.one: "limited", self.two: "full"})
        self.await_keys(0x7fff, 0x8010, 0x001a)
        self.grant(twin, "DELETE", f"/resources/pkeys/0x1a/guids/{self.one},{self.two}", **how)
        self.assertEqual(memberships(), {})
        self.grant(twin, "DELETE", "/resources/pkeys/0x1a", **how)
        self.assertEqual(get("/resources/pkeys/0x1a"), {})
        self.await_keys(0x7fff, 0x8010)

    def test_each_route_on_master_and_standby(self):
        self.start()
        for twin in self.pair.twins:
            self.drive_each_route(twin)
            self.drive_each_route(twin, prefix="/ufmRestV3", authorization=f"Basic {SECRET}")
            wait_for("the log", lambda: "cloud: DELETE /ufmRestV3/resources/pkeys" in twin.log())
            self.assertNotIn(SECRET, twin.log())

    def test_refusals_and_users_reread(self):
        self.start()
        tenant = {"pkey": "0x1a", "guids": [self.one]}
        for stranger in (None, "Basic", "Basic cloud", "Digest " + SECRET, BASIC[:-4]):
            self.assertEqual(call(self.standby, "POST", "/resources/pkeys", tenant, stranger)[0],
                             401)
        for status, method, path, body in [
                (400, "POST", "/resources/pkeys", "{"),
                (400, "POST", "/resources/pkeys", tenant | {"pkey": "0x0"}),
                (400, "POST", "/resources/pkeys", tenant | {"guids": [self.one, "12"]}),
                (400, "POST", "/resources/pkeys", tenant | {"rate_limit": 11}),
                (409, "POST", "/resources/pkeys", tenant | {"pkey": "0x7fff"}),
                (409, "DELETE", "/resources/pkeys/0x10", None),
                (413, "POST", "/resources/pkeys", " " * 300_000),
                (404, "POST", "/cloudx/Port", tenant),
                (405, "DELETE", "/cloudx/Port/1", None)]:
            self.assertEqual(call(self.standby, method, path, body)[0], status, (path, body))
        self.assertEqual(call(self.master, "GET", "/resources/pkeys/0x1a"), (200, {}))
        self.users.write_text("next:another\n")
        self.run_ctl(self.master, "reload")
        for twin in self.pair.twins:
            wait_for("a 401", lambda: call(twin, "GET", "/app/ufm_version")[0] == 401)
            self.assertEqual(call(twin, "GET", "/app/ufm_version", None, "Basic another")[0], 200)

    def test_flood_is_refused_while_slow_clients_wait(self):
        def ask(_):
            """A client that has yet to send its request may be closed to make room."""
            with suppress(OSError, http.client.HTTPException):
                return call(self.master, "GET", "/app/ufm_version")[0]

        self.start()
        host, port = self.master.options["api_listen"].split(":")
        for garbage in (b"POST /ufmRest/resources/pkeys HTTP/1.1\r\nContent-Length: 9\r\n\r\n{",
                        b"GET /ufm", b"\x16\x03\x01\xff" * 99):
            for _ in range(20):
                client = self.fabric.enter_context(socket.create_connection((host, int(port))))
                client.sendall(garbage)
        with ThreadPoolExecutor(16) as pool:
            wait_for("a 429", lambda: 429 in list(pool.map(ask, range(256))), 0)
        self.assertEqual(self.pair.await_ready(), (self.master, self.standby))

    def test_no_false_grant_through_a_failover(self):
        def add(pkey):
            if pkey == 0x120:
                self.master.hang()
            tenant = {"pkey": hex(pkey), "guids": [f"{pkey:016x}"]}
            return call(self.standby, "POST", "/resources/pkeys", tenant)[0]

        self.start()
        pkeys = range(0x100, 0x140)
        with ThreadPoolExecutor(4) as pool:
            statuses = list(pool.map(add, pkeys))
        self.master.kill()
        listed = call(self.standby, "GET", "/resources/pkeys")[1]
        self.assertLessEqual(set(statuses), {200, 503})
        self.assertEqual(statuses[-1], 200)
        for pkey, status in zip(pkeys, statuses):
            self.assertTrue(status == 503 or hex(pkey) in listed)

    def test_twin_that_stops_answers_those_who_wait(self):
        self.start()
        self.master.hang()
        with ThreadPoolExecutor() as pool:
            waiting = http.client.HTTPConnection(self.standby.options["api_listen"], timeout=30)
            self.addCleanup(waiting.close)
            waiting.request("DELETE", "/ufmRest/resources/pkeys/0x1a", None,
                            {"Authorization": BASIC})
            self.assertEqual(call(self.standby, "GET", "/app/ufm_version")[0], 200)
            stopping = pool.submit(self.standby.stop)
            self.assertIn(waiting.getresponse().status, (200, 503))
            stopping.result()
        self.master.kill()

    def test_tls(self):
        twin, folder = self.pair.a, self.fabric.folder
        subprocess.run(["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj",
                        "/CN=head", "-addext", "subjectAltName=IP:127.0.0.1", "-keyout",
                        folder / "tls.key", "-out", folder / "tls.crt"],
                       check=True, capture_output=True)
        twin.options |= {"api_cert_file": folder / "tls.crt", "api_key_file": self.users}
        twin.start()
        self.assertEqual(twin.wait(), 1)
        self.assertIn("must be a certificate and its key", twin.log())
        twin.options["api_key_file"] = folder / "tls.key"
        self.start()
        self.drive_each_route(twin, tls=ssl.create_default_context(cafile=folder / "tls.crt"))
        with self.assertRaises((OSError, http.client.HTTPException)):
            call(twin, "GET", "/app/ufm_version")
