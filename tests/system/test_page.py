"""The status page, in Chromium. TWINSM_SCREENSHOTS names a folder for a picture of each test."""
import http.server
import json
import os
import threading

from selenium import webdriver
from selenium.webdriver.chrome.service import Service

from tests.system.case import SystemTest
from tests.system.fabric import fat_tree, wait_for
from tests.system.host import Host, group
from tests.system.watching import SHOWN, flap, get, hostile_tree

COUNT_RED_PIXELS = """
    const map = document.getElementById("map");
    const {data} = map.getContext("2d").getImageData(0, 0, map.width, map.height);
    return data.filter((red, at) => at % 4 == 0 && red > 180 && data[at + 1] < 60).length;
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
        self.assertGreater(self.browser.execute_script(COUNT_RED_PIXELS), 100)
        self.assert_sound()
        standby.kill()
        self.await_text("#verdict", "Not ready")
        self.await_text(".head.lost", standby.node)
        master.kill()
        self.await_text("#verdict", "does not answer")


class HostileNames(PageTest):
    net = hostile_tree("head-b", "leaf2", "node4")

    def test_stay_text(self):
        master, _ = self.new_pair(link_flap_limit=2).start()
        flap(self.fabric, master, '"leaf2"[5]')
        self.open(master.options["http_listen"])
        self.find("node4", "1 port")
        for selector in ("#pair", "#alarms", "#found", "#detail", "#bad-links", "#events"):
            self.await_text(selector, SHOWN)
        self.assertEqual(self.browser.find_elements("css selector", "body script, img"), [])
        self.assert_sound()


def three_levels(half=18):
    """The listings `switches` and `nodes` of a fat tree with 11,664 hosts."""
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
    return {"/api/switches": json.dumps(switches), "/api/nodes": json.dumps(nodes)}


class LargeFabric(PageTest):
    def test_stays_small_and_can_be_searched(self):
        """ibsim is too slow at this size, so a proxy puts in the two listings that grow."""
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
        self.assertNotIn("/api/nodes", asked)
        self.find("host", "11,664 ports")
        self.assertLess(self.browser.execute_script("return document.all.length"), 2000)
        self.assert_sound()
