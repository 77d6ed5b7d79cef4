"""Slow, oversized and garbled clients are dropped, and the pair does not notice them."""
import contextlib
import json
import random
import socket

from tests.system.case import SystemTest
from tests.system.fabric import PATIENCE_S, wait_for
from tests.system.watching import get

GARBAGE = random.Random(1).randbytes(1 << 20)


class Clients(SystemTest):
    def setUp(self):
        super().setUp()
        self.pair = self.new_pair()
        self.master, self.standby = self.pair.start()

    def tearDown(self):
        self.assertEqual(self.pair.await_ready(), (self.master, self.standby))
        self.assertNotIn("became_master", self.standby.log())

    def connect(self, option):
        address = str(self.master.options[option])
        if option == "control_socket":
            client = self.fabric.enter_context(socket.socket(socket.AF_UNIX))
            client.connect(address)
        else:
            host, port = address.split(":")
            client = self.fabric.enter_context(socket.create_connection((host, int(port))))
        client.settimeout(PATIENCE_S)
        return client

    def read_to_end(self, client):
        answer = b""
        with contextlib.suppress(ConnectionResetError):
            while chunk := client.recv(65536):
                answer += chunk
        return answer

    def exchange(self, option, request):
        client = self.connect(option)
        with contextlib.suppress(ConnectionError):
            client.sendall(request)
        return self.read_to_end(client)

    def test_idle_trickling_and_garbled_on_every_socket(self):
        counters = {"control_socket": "control_clients_dropped",
                    "http_listen": "http_clients_dropped", "ha_listen": "peer_connections_refused"}
        idle = [self.connect(option) for option in counters for _ in range(70)]
        for option, counter in counters.items():
            self.assertNotIn(b'"result"', self.exchange(option, GARBAGE))
            self.assertEqual(get(self.master, "/healthz"), (200, "ok\n"))
            self.assertGreater(self.master.status()["counters"][counter], 0)
        for client in idle:
            self.read_to_end(client)
        trickler = self.connect("http_listen")
        trickler.sendall(b"GET / HTTP/1.1\r\nA: ")
        with self.assertRaises(ConnectionError):
            wait_for("the trickler to be dropped", lambda: not trickler.send(b"a"))

    def test_bad_http_requests(self):
        self.assertEqual(get(self.master, "/api/status", "POST")[0], 405)
        for path in ("/nothing", "/../../etc/passwd", "/api/", "/api/reload"):
            self.assertEqual(get(self.master, path)[0], 404)
        for query in ("first=-1", "last=x", "first=1&last="):
            self.assertEqual(get(self.master, f"/api/nodes?{query}")[0], 400, query)
        self.assertEqual(get(self.master, "/api/nodes?first=0x2&last=1"), (200, "[]"))
        oversized = b"GET / HTTP/1.1\r\nA: " + b"a" * 20000 + b"\r\n\r\n"
        self.assertNotIn(b" 200 ", self.exchange("http_listen", oversized))

    def test_commands_with_the_wrong_members(self):
        for request in ({"command": "nothing"}, {"command": 1}, ["status"], {"command": "path"},
                        {"command": "path", "from": 1, "to": []}, {"command": "drill", "mode": 2},
                        {"command": "members", "group": 1}, {"command": "routes", "limit": []},
                        {"command": "services", "node": 1}, {"command": "link_hosts"},
                        {"command": "quarantine_clear", "port": {}}):
            answer = self.exchange("control_socket", json.dumps(request).encode() + b"\n")
            self.assertEqual(list(json.loads(answer)), ["error"])

    def test_clients_that_leave_before_their_answer(self):
        for command in ("status", "links", "reload", "reload", "events"):
            with self.connect("control_socket") as client:
                client.sendall(json.dumps({"command": command}).encode() + b"\n")
            with self.connect("http_listen") as client:
                client.sendall(f"GET /api/{command} HTTP/1.0\r\n\r\n".encode())
        self.assertEqual(self.master.ctl("reload").returncode, 0)
