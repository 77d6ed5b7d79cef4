"""Ways to look at a twin, and trouble for it to show."""
import http.client
import json
from collections.abc import Callable
from typing import Any

from tests.system.fabric import PATIENCE_S, Fabric, fat_tree, wait_for
from tests.system.twin import Twin

# ibsim ends a description at a newline, so a carriage return stands in for one.
HOSTILE = "x\"'|\r\x1b[2J\udcff\x9b<script>hit=1</script><img src=x>"
SHOWN = "x\"'|\\u{d}\\u{1b}[2J\ufffd\\u{9b}<script>hit=1</script><img src=x>"


def hostile_tree(*nodes: str) -> str:
    """Each of these nodes is described by its name, a space and HOSTILE."""
    net = fat_tree()
    for node in nodes:
        net = net.replace(f' "{node}"\n', f' "{node}" # {node} {HOSTILE}\n')
    return net


def get(twin: Twin, path: str, method: str = "GET") -> tuple[int, str]:
    connection = http.client.HTTPConnection(str(twin.options["http_listen"]), timeout=PATIENCE_S)
    try:
        connection.request(method, path)
        response = connection.getresponse()
        return response.status, response.read().decode()
    finally:
        connection.close()


def rows(twin: Twin, *words: str) -> list[dict[str, Any]]:
    return list(json.loads(twin.ctl(*words, "--json").stdout))


def flap(fabric: Fabric, master: Twin, port: str) -> None:
    """Until the link is in quarantine."""
    def has_links(count: int) -> Callable[[], bool]:
        return lambda: len(rows(master, "links")) == count

    whole = len(rows(master, "links"))
    while not rows(master, "quarantine"):
        fabric.console(f"Unlink {port}")
        wait_for("the link to go", has_links(whole - 1))
        fabric.console(f"ReLink {port}")
        wait_for("the link to return", has_links(whole))
