"""A host that asks the SA. It polls its port for the SM's LID, where Linux waits for an event."""
from __future__ import annotations

import ipaddress
import struct
import subprocess
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor

from tests.system.fabric import BUILD, Fabric, wait_for

GET, SET, DELETE = 0x01, 0x02, 0x15
PATH_RECORD, MEMBER_RECORD = 0x35, 0x38
BY_GIDS, TO_JOIN, TO_CREATE = 0x3, 0x10003, 0x130C7
PATH_BY_GIDS = 0x100C


def group(number: int) -> str:
    return str(ipaddress.IPv6Address("ff12:401b:ffff::") + number)


def gid_of(guid: str) -> bytes:
    return (ipaddress.IPv6Address("fe80::") + int(guid, 16)).packed


class Host:
    def __init__(self, fabric: Fabric, node: str):
        self.node = node
        self.gid = gid_of(fabric.port_guid(node))
        self.process = fabric.spawn_on(node, [BUILD / "tests/system/sa_client"],
                                       stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def ask(self, method: int, attribute: int, mask: int, record: bytes,
            times: int = 1) -> tuple[int, bytes]:
        """The status and the record of the last answer."""
        assert self.process.stdout
        print(f"{times:x} {method:x} {attribute:x} {mask:x} {record.hex()}",
              file=self.process.stdin, flush=True)
        answer = self.process.stdout.readline()
        assert answer, f"the SA did not answer {self.node}"
        status, data = answer.split()
        return int(status, 16), bytes.fromhex(data)

    def _ask_member(self, method: int, mask: int, mgid: str) -> int | None:
        record = struct.pack(">16s16sI4xH6xB3x", ipaddress.IPv6Address(mgid).packed, self.gid,
                             0x0B1B, 0xFFFF, 1)
        status, answer = self.ask(method, MEMBER_RECORD, mask, record)
        return None if status else int.from_bytes(answer[36:38], "big")

    def join(self, mgid: str) -> int:
        """Returns the MLID."""
        mlid = self._ask_member(SET, TO_CREATE, mgid)
        assert mlid, f"{self.node} may not join {mgid}"
        return mlid

    def leave(self, mgid: str) -> None:
        """A refusal is no error: it is also the answer to a retry."""
        self._ask_member(DELETE, TO_JOIN, mgid)

    def mlid_of(self, mgid: str) -> int | None:
        """None unless the SA has this host as a member."""
        return self._ask_member(GET, BY_GIDS, mgid)

    def path_to(self, gid: bytes, times: int = 1) -> int | None:
        """The LID there."""
        record = struct.pack(">8x16s16s9xB", gid, self.gid, 1)
        status, answer = self.ask(GET, PATH_RECORD, PATH_BY_GIDS, record, times)
        return None if status else int.from_bytes(answer[40:42], "big")


class Load:
    """Repeats a step on a thread, and notes the longest time between the ends of two."""

    def __init__(self, fabric: Fabric, step: Callable[[], object], pause_s: float = 0.001):
        self._steps = 0
        self._longest_s = 0.0
        self._stopping = threading.Event()
        pool = ThreadPoolExecutor(1)
        self._running: Future[None] = pool.submit(self._repeat, step, pause_s)
        pool.shutdown(wait=False)
        fabric.callback(self._stopping.set)
        self.take_gap_ms()

    def _repeat(self, step: Callable[[], object], pause_s: float) -> None:
        last = time.monotonic()
        while not self._stopping.wait(pause_s):
            step()
            now = time.monotonic()
            self._longest_s = max(self._longest_s, now - last)
            self._steps += 1
            last = now

    def take_gap_ms(self) -> float:
        """The longest gap since the last call, once a step begun after this one has ended."""
        steps = self._steps
        wait_for("the load to go on", lambda: self._steps > steps + 1 or self._running.done())
        if self._running.done():
            self._running.result()
        gap_ms, self._longest_s = self._longest_s * 1000, 0
        return gap_ms

    def stop(self) -> int:
        """Returns the number of steps, or raises what a step raised."""
        self._stopping.set()
        self._running.result()
        return self._steps

    def finish_gap_ms(self) -> float:
        gap_ms = self.take_gap_ms()
        self.stop()
        return gap_ms


def watch_sa(fabric: Fabric, node: str) -> Load:
    """Asks for a path every millisecond."""
    host = Host(fabric, node)

    def ask() -> None:
        assert host.path_to(host.gid), "the SA refused a path"

    return Load(fabric, ask)
