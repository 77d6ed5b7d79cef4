"""The status page, in Chromium. TWINSM_SCREENSHOTS names a folder for a picture of each test."""
import http.server
import itertools
import json
import os
import threading

from selenium import webdriver
from selenium.webdriver.chrome.service import Service

from tests.system.case import SystemTest
from tests.system.fabric import fat_tree, wait_for
from tests.system.host import Host, group
from tests.system.watching import SHOWN, flap, get, hostile_tree, rows

# Whether the picture has the colour of a kind of trouble: on a switch, between two, or below one.
IS_PAINTED = """
    const [kind, near, far] = arguments, map = document.getElementById("map");
    const named = (name) => fabric.switches.find((node) => node.name === name);
    if (!named(near)) return false;
    const [x, y] = position(named(near));
    const [toX, toY] = far === "host" ? [x, y + 36] : position(named(far ?? near));
    const [left, top] = [(x + toX) / 2, (y + toY) / 2].map(Math.round);
    const copy = new OffscreenCanvas(map.width, map.height).getContext("2d");
    copy.drawImage(map, 0, 0);
    const {data} = far ? copy.getImageData(left - 3, top - 3, 7, 7)
      : copy.getImageData(left - 2, top - 8, 5, 2);
    const ink = getComputedStyle(map).getPropertyValue(`--${kind}`).match(/\\w\\w/g);
    return data.some((_, at) => at % 4 == 0 &&
      ink.every((hex, i) => Math.abs(data[at + i] - parseInt(hex, 16)) < 12));
"""


class PageTest(SystemTest):
    def open(self, address):
        options = webdriver.ChromeOptions()
        # Root has no sandbox. No name resolves, so the browser reaches nothing but the page.
        for flag in ("headless", "no-sandbox", "disable-dev-shm-usage", "window-size=1280,1250",
                     "host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "no-proxy-server"):
            options.add_argument(f"--{flag}")
        self.browser = webdriver.Chrome(service=Service("/usr/bin/chromedriver"), options=options)
        self.addCleanup(self.browser.quit)
        self.origin = f"http://{address}/"
        self.browser.get(self.origin)

    def await_text(self, selector, words):
        wait_for(f"{words} in {selector}", lambda: words in self.browser.execute_script(
            "return document.querySelector(arguments[0]).textContent", selector))

    def is_painted(self, kind, near, far=None):
        return self.browser.execute_script(IS_PAINTED, kind, near, far)

    def await_paint(self, *where):
        wait_for(f"{where} in the picture", lambda: self.is_painted(*where))

    def find(self, words, count):
        """Searches, and picks the first port that is found."""
        self.browser.find_element("id", "search").send_keys(words)
        self.await_text("#found", f"{count} found")
        self.browser.find_element("css selector", "#found tr[tabindex]").click()

    def assert_sound(self):
        """No error, and nothing from elsewhere."""
        self.assertEqual(self.browser.get_log("browser"), [])
        script = "return performance.getEntriesByType('resource')"
        for loaded in self.browser.execute_script(script):
            self.assertTrue(loaded["name"].startswith(self.origin))
        if folder := os.environ.get("TWINSM_SCREENSHOTS"):
            self.browser.save_screenshot(f"{folder}/{type(self).__name__}.png")


class Observer(PageTest):
    def test_shows_the_master_and_its_death(self):
        master = self.new_single("head-b")
        master.start()
        master.await_mastership()
        observer = self.new_single(observe_only="TRUE")
        observer.start()
        wait_for("the observer", observer.status)
        self.open(observer.options["http_listen"])
        self.await_text("#verdict", "Only observing")
        self.await_text("#peer", "head-b")
        master.stop()
        self.await_text("#alarms", "no_master")
        self.assert_sound()


class Pair(PageTest):
    net = fat_tree(leaves=12, spines=6, hosts_per_leaf=6)

    def test_shows_a_bad_link_a_takeover_and_its_own_twins_death(self):
        master, standby = self.new_pair(link_flap_limit=2).start()
        Host(self.fabric, "node2").join(group(1))
        master.ctl("drill")
        master, standby = standby, master
        flap(self.fabric, master, '"leaf4"[9]')
        self.open(master.options["http_listen"])
        self.await_text("#verdict", "Ready")
        self.await_text(".head.master", master.node)
        self.await_text("#facts", "PASS (handover)")
        self.await_text("#alarms", "bad_link")
        self.await_text("#bad-links", "leaf4 port 9")
        self.await_text("#events", "became_master")
        self.await_paint("bad", "leaf4", "spine3")
        self.assert_sound()
        standby.kill()
        self.await_text("#verdict", "Not ready")
        self.await_text(".head.lost", standby.node)
        master.kill()
        self.await_text("#verdict", "does not answer")


class Damage(PageTest):
    net = fat_tree(leaves=6, spines=4)

    def test_is_drawn_and_listed_on_the_standby_until_it_is_mended(self):
        master, standby = self.new_pair(perfmgr="TRUE", perfmgr_sweep_time_s=1).start()
        master.ctl("baseline", "accept")
        for part in ("spine2", "leaf5:5"):
            self.assertEqual(master.ctl("drain", part).returncode, 0)
        for command in ('Unlink "leaf3"', 'Unlink "leaf2"[8]', 'Error "node13"[1] 100'):
            self.fabric.console(command)
        standby.await_alarm("missing_switch")
        standby.await_alarm("mute_agent")
        self.open(standby.options["http_listen"])
        self.await_paint("missing", "leaf3")
        self.await_paint("missing", "leaf2", "spine4")
        self.await_paint("drained", "spine2")
        self.await_paint("drained", "leaf5", "spine1")
        self.await_paint("sick", "leaf4", "host")
        self.await_text("#missing", "2 parts missing")
        self.await_text("#drained", "spine1 port 5")
        self.await_text("#sick", "node13")
        self.assertFalse(self.is_painted("missing", "leaf2"))
        self.assertFalse(self.is_painted("congested", "leaf6", "spine3"))
        ticks = itertools.count(1000, 1000)

        def shows_waiting():
            self.fabric.console(
                f'PerformanceSet "leaf6"[7] PortCounters.PortXmitWait={next(ticks)}')
            return self.is_painted("congested", "leaf6", "spine3")

        wait_for("congestion", shows_waiting)
        self.await_text("#congested", "leaf6 port 7")
        self.assert_sound()
        self.fabric.console('ReLink "leaf3"')
        self.await_text("#missing", "1 part missing")
        self.assertFalse(self.is_painted("missing", "leaf3"))

    def test_a_drained_switch_is_not_drawn_as_missing(self):
        master, _ = self.new_pair().start()
        master.ctl("baseline", "accept")
        master.ctl("drain", "spine2")
        self.fabric.console('Unlink "spine2"')
        wait_for("it to be missed", lambda: rows(master, "missing"))
        self.open(master.options["http_listen"])
        self.await_text("#drained", "absent")
        self.await_paint("drained", "spine2")


class HostileNames(PageTest):
    net = hostile_tree("head-b", "leaf2", "node4")

    def test_stay_text(self):
        master, _ = self.new_pair(link_flap_limit=2).start()
        flap(self.fabric, master, '"leaf2"[5]')
        self.open(master.options["http_listen"])
        self.find("node4", "1 port")
        for selector in ("#pair", "#alarms", "#found", "#detail", "#bad-links", "#events"):
            self.await_text(selector, SHOWN)
        self.fabric.console('Unlink "leaf2"')
        self.await_text("#missing", SHOWN)
        self.assertEqual(self.browser.find_elements("css selector", "body script, img"), [])
        self.assert_sound()


def three_levels(half=18):
    """The listings of a fat tree with 11,664 hosts, of which thousands are off or mute."""
    edge = 2 * half * half
    switches = [{"name": f"switch{slot}", "guid": f"{slot + 1:#018x}", "slot": slot,
                 "hosts": half * (slot < edge), "neighbours": []}
                for slot in range(2 * edge + half * half)]
    for slot in range(2 * edge):
        first = edge + slot // half * half if slot < edge else 2 * edge + slot % half * half
        for above in range(first, first + half):
            switches[slot]["neighbours"].append(above)
            switches[above]["neighbours"].append(slot)
    nodes = [{"name": f"host{n}", "lid": n + 1, "guid": f"{n + 10**6:#018x}",
              "attached_to_guid": switches[n // half]["guid"]} for n in range(edge * half)]
    lost = switches.pop(100)
    missing = [{"type": "host", "since": "", **node} for node in nodes[6000:]]
    missing.append({"type": "switch", "since": "", **lost, "neighbour_guids":
                    [f"{slot + 1:#018x}" for slot in lost["neighbours"]]})
    for switch in switches:
        switch["neighbours"] = [slot for slot in switch["neighbours"] if slot != lost["slot"]]
    listings = {"switches": switches, "nodes": nodes, "missing": missing,
                "agents": [{"type": "adapter", "state": "mute", **node} for node in nodes[:1500]],
                "drains": [{"switch": "switch900", "guid": f"{901:#018x}", "state": "clear"}]}
    return {f"/api/{name}": json.dumps(listing) for name, listing in listings.items()}


class LargeFabric(PageTest):
    def test_stays_small_and_can_be_searched(self):
        """ibsim is too slow at this size, so a proxy puts in the listings that grow."""
        twin, listings, asked = self.new_single(), three_levels(), []
        twin.start()
        twin.await_mastership()

        class Proxy(http.server.BaseHTTPRequestHandler):
            def do_GET(self):
                asked.append(self.path)
                body = listings.get(self.path) or get(twin, self.path)[1]
                self.send_response(200)
                self.end_headers()
                self.wfile.write(body.encode())

        server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Proxy)
        self.addCleanup(server.server_close)
        threading.Thread(target=server.serve_forever).start()
        self.addCleanup(server.shutdown)
        self.open(f"127.0.0.1:{server.server_port}")
        self.await_text("#bad-links", "No bad links")
        self.await_paint("missing", "switch100")
        self.await_paint("drained", "switch900")
        self.await_paint("sick", "switch50", "host")
        self.await_text("#missing tr[tabindex]", "switch100")
        self.await_text("#sick", "1,500 sick devices (the first 100)")
        self.assertNotIn("/api/nodes", asked)
        self.find("host", "11,664 ports")
        self.assertLess(self.browser.execute_script("return document.all.length"), 2000)
        self.assert_sound()
