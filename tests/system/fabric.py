"""A private ibsim, and the only way in which tests start a program that uses InfiniBand."""
from __future__ import annotations

import os
import re
import shutil
import subprocess
import sysconfig
import tempfile
import time
from abc import abstractmethod
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")
Process = subprocess.Popen[str]

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("TWINSM_BUILD", ROOT / "build")).resolve()
UNPACKED = ROOT / "build/unpacked"
UMAD2SIM = Path("/usr/lib", sysconfig.get_config_var("MULTIARCH"), "umad2sim/libumad2sim.so")
PATIENCE_S = 60
PROMPT = "sim> "


def wait_for(what: str, probe: Callable[[], T | None], pause_s: float = 0.02) -> T:
    """Returns the first true result."""
    deadline = time.monotonic() + PATIENCE_S
    while not (result := probe()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {PATIENCE_S} s for {what}")
        time.sleep(pause_s)
    return result


def fat_tree(leaves: int = 4, spines: int = 2, hosts_per_leaf: int = 4) -> str:
    """ibsim's net file. The first host is head-a, the last head-b, and the rest node1 onward."""
    hosts = ["head-a", *(f"node{n}" for n in range(1, leaves * hosts_per_leaf - 1)), "head-b"]
    cables = [(f"leaf{n // hosts_per_leaf + 1}", n % hosts_per_leaf + 1, host, 1)
              for n, host in enumerate(hosts)]
    cables += [(f"leaf{leaf}", hosts_per_leaf + spine, f"spine{spine}", leaf)
               for leaf in range(1, leaves + 1) for spine in range(1, spines + 1)]
    return net_of(cables, hosts)


def net_of(cables: list[tuple[str, int, str, int]], hosts: list[str]) -> str:
    ports: dict[str, list[str]] = {}
    for near, near_port, far, far_port in cables:
        ports.setdefault(near, []).append(f'[{near_port}] "{far}"[{far_port}]\n')
        ports.setdefault(far, []).append(f'[{far_port}] "{near}"[{near_port}]\n')
    return "\n".join(f'{"Hca" if name in hosts else "Switch"} {len(lines)} "{name}"\n'
                     + "".join(lines) for name, lines in ports.items())


def memory_kib(process: Process, field: str) -> int:
    """A field of /proc/PID/status, such as VmRSS."""
    return int(re.findall(rf"{field}:\s+(\d+)", Path(f"/proc/{process.pid}/status").read_text())[0])


def stop(process: Process) -> None:
    with process:
        process.kill()


class Site(ExitStack):
    """Where twins run. Leaving it ends every process that it started, and removes its folder."""

    options: dict[str, object] = {}  # that every twin here needs

    def __init__(self) -> None:
        super().__init__()
        self.folder = Path(tempfile.mkdtemp(prefix="twinsm-"))
        self.callback(shutil.rmtree, self.folder)
        self.environment = {
            "PATH": os.environ["PATH"] + ":/usr/sbin",
            "G_SLICE": "always-malloc",
            "ASAN_OPTIONS": f"verify_asan_link_order=0:suppressions={ROOT}/tests/system/asan.supp",
            "LSAN_OPTIONS": f"print_suppressions=0:suppressions={ROOT}/tests/system/lsan.supp",
            "TSAN_OPTIONS": f"halt_on_error=1:suppressions={ROOT}/tests/system/tsan.supp",
        }

    def spawn(self, command: list[str | Path], environment: dict[str, str] = {},
              **streams: Any) -> Process:
        """Starts a process that dies with the fabric, or with the thread that started it."""
        process = subprocess.Popen(["setpriv", "--pdeathsig", "KILL", *command], cwd=self.folder,
                                   env=self.environment | environment, text=True,
                                   errors="replace", preexec_fn=os.setpgrp, **streams)
        self.callback(stop, process)
        return process

    @abstractmethod
    def spawn_on(self, node: str, command: list[str | Path], environment: dict[str, str] = {},
                 **streams: Any) -> Process: ...

    @abstractmethod
    def port_guid(self, node: str) -> str: ...

    def forget(self, process: Process) -> None:
        """Called once a process has died."""


class Fabric(Site):
    """A site on ibsim."""

    # Its links run 4x SDR between ports that claim 12x QDR, which twinsm rightly calls slow.
    options = {"force_link_width": 2, "force_link_speed": 1}

    def __init__(self, net: str = fat_tree()):
        super().__init__()
        # The loader would only warn, and leave the program on this machine's real ports.
        if not UMAD2SIM.is_file():
            raise FileNotFoundError(f"{UMAD2SIM} is missing; install libumad2sim0")
        self.environment["IBSIM_SOCKNAME"] = self.folder.name
        (self.folder / "net").write_text(net, errors="surrogateescape")
        records = net.count("\n")
        self.ibsim = self.spawn(
            ["ibsim", "--start", f"-N{records}", f"-S{net.count('Switch') + 1}",
             f"-P{2 * records + 256}", "net"],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
        self._read_to_prompt()
        self.console("Attached")  # the first prompt comes before the sockets are open

    def spawn_on(self, node: str, command: list[str | Path], environment: dict[str, str] = {},
                 **streams: Any) -> Process:
        """A process with the node's port as its only one. ibsim takes ten of these at a time."""
        return self.spawn(command, environment | {"LD_PRELOAD": str(UMAD2SIM), "SIM_HOST": node},
                          **streams)

    def run(self, *command: str | Path, node: str = "node1") -> str:
        """Runs a tool such as saquery, and returns its output. It must succeed."""
        process = self.spawn_on(node, list(command), stdout=subprocess.PIPE,
                                stderr=subprocess.PIPE)
        output, errors = process.communicate(timeout=PATIENCE_S)
        if process.returncode:
            self.forget(process)
            raise RuntimeError(f"{command} exited with {process.returncode}: {output}{errors}")
        return output

    def _read_to_prompt(self) -> str:
        assert self.ibsim.stdout
        text = ""
        while not text.endswith(PROMPT):
            if not (character := self.ibsim.stdout.read(1)):
                raise EOFError(f"ibsim exited: {text}")
            text += character
        return text.removesuffix(PROMPT)

    def console(self, command: str) -> str:
        """A command of ibsim's, such as 'Unlink "leaf1"[5]'."""
        print(command, file=self.ibsim.stdin, flush=True)
        return self._read_to_prompt()

    def forget(self, process: Process) -> None:
        """Clears a dead process's IsSM, as Linux does at once and ibsim only by chance."""
        for client in re.findall(rf"Client (\d+): pid {process.pid} ", self.console("Attached")):
            self.console(f"X {client}")

    def port_guid(self, node: str) -> str:
        """A manager that is given this can match no real port: only ibsim has an ibsim0."""
        return self.run("ibstat", "--port_list", "ibsim0", node=node).strip()

    def lids(self) -> dict[str, int]:
        """Each node's LID, as the fabric itself tells ibnetdiscover."""
        ends = re.findall(r"^(?:CA|SW) +(\d+) .*\( '(.*)' - ",
                          self.run("ibnetdiscover", "--ports"), re.MULTILINE)
        assert ends, "ibnetdiscover found no port"
        return {name: int(lid) for lid, name in ends}

    def routes(self) -> str:
        tables = self.run("dump_fts", "--no_dests")
        assert re.search(r"^0x\w{4} \d+", tables, re.MULTILINE), "dump_fts found no route"
        return tables

    def master_guid(self) -> str:
        """Whom node1 takes for the master, by sminfo."""
        found = re.search(r"sm guid (\w+),.*SMINFO_MASTER", self.run("sminfo"))
        assert found, "node1 points at an SM that is not master"
        return f"{int(found[1], 16):#018x}"
