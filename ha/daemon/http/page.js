// Text from the fabric reaches the page only as text nodes and canvas text, never as markup.
"use strict";

const STATUS_EVERY_MS = 2000;
const FABRIC_EVERY_MS = 10000;
const ANSWER_WITHIN_MS = 8000;
const ROWS_SHOWN = 100;
const HINT = "Each box is a switch, and the bar under it its hosts. Click one to see its ports.";

const fabric = { switches: [], badLinks: [], byGuid: new Map(), selected: null, nodes: null };
let events = [];

const $ = (id) => document.getElementById(id);
const count = (number, one, many = `${one}s`) =>
  `${number.toLocaleString("en")} ${number === 1 ? one : many}`;

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

function say(id, className, text) {
  $(id).className = className;
  $(id).textContent = text;
}

// Leaves alone what has not changed, so that a selection and the focus survive a refresh.
function fill(id, ...children) {
  const fresh = element("div", "", ...children);
  if (fresh.innerHTML !== $(id).innerHTML) $(id).replaceChildren(...fresh.childNodes);
}

async function load(path) {
  const response = await fetch(`api/${path}`, { signal: AbortSignal.timeout(ANSWER_WITHIN_MS) });
  if (!response.ok) throw new Error(response.statusText);
  return response.json();
}

function table(caption, columns, rows, { classOf = () => "", onPick, limit = ROWS_SHOWN } = {}) {
  const lines = rows.slice(0, limit).map((row) => {
    const cells = Object.values(columns).map((cell) => element("td", "", cell(row) ?? ""));
    const line = element("tr", classOf(row), ...cells);
    if (onPick) {
      line.tabIndex = 0;
      line.onclick = () => onPick(row);
      line.onkeydown = (event) => event.key === "Enter" && onPick(row);
    }
    return line;
  });
  const cut = rows.length > limit ? ` (the first ${limit})` : "";
  const titles = Object.keys(columns).map((title) => element("th", "", title));
  return element("table", "", caption && element("caption", "", caption + cut),
    lines.length ? element("tr", "", ...titles) : "", ...lines);
}

function age(ms) {
  const seconds = Math.max(0, Math.floor(ms / 1000));
  if (seconds < 120) return `${seconds} s`;
  if (seconds < 7200) return `${Math.floor(seconds / 60)} min`;
  if (seconds < 172800) return `${Math.floor(seconds / 3600)} h`;
  return `${Math.floor(seconds / 86400)} days`;
}

// The pair

function showHead(id, title, head, isHeard, absence) {
  $(id).className = `head ${!isHeard ? "lost" : head.role === "master" ? "master" : ""}`;
  if (!head) return fill(id, element("span", "faint", title), element("strong", "", absence));
  fill(id, element("span", "faint", title), element("strong", "", head.name ?? head.guid),
    `${isHeard ? "" : "not heard; last "}${head.role}, priority ${head.priority}`,
    head.port_up ? "" : element("div", "error", "its port is down"));
}

function factsOf(status) {
  const { last_takeover: takeover, last_drill: drill } = status;
  if (status.observer) {
    return { "Fabric": !status.observer.has_read_fabric && "is still being read" };
  }
  const isOurs = [status.self, status.peer].some((head) => head?.guid === status.master_guid);
  return {
    "Master": isOurs ? null : status.master_guid ? `another SM, ${status.master_guid}` : "none",
    "Configuration": status.peer_heard &&
      (status.config_difference ? `differs in ${status.config_difference}` : "the same on both"),
    "Last takeover": takeover && `${age(takeover.age_ms)} ago, ` +
      `${takeover.quiet ? "quiet" : "with reregistration"} (${takeover.cause}: ${takeover.why})`,
    "Last drill": status.drill_running ? "running now" :
      drill ? `${age(drill.age_ms)} ago: ${drill.summary}` : "never",
  };
}

function showAlarms(status) {
  const alarms = status.alarms.map((alarm) => element("div", "alarm",
    element("strong", "", alarm.name), `, for ${age(alarm.age_ms)}: ${alarm.text}`,
    element("div", "faint", alarm.advice)));
  const warnings = status.config_warnings.slice(0, status.config_losses + 5)
    .map((text) => element("p", "warning", text));
  fill("alarms", ...(alarms.length ? alarms : [element("p", "good", "None.")]), ...warnings);
}

function showPair(status) {
  say("managers", "", "Pair");
  document.title = `${status.ready ? "Ready" : "NOT READY"} · twinsm`;
  if (status.ready) say("verdict", "good", "Ready: the standby could take over now");
  else say("verdict", "error", `Not ready: ${status.not_ready}`);
  showHead("self", "This twin", status.self, true);
  showHead("peer", "Other twin", status.peer, status.peer_heard,
    status.paired ? "never heard" : "none is configured");
  if (!status.peer_heard) say("peer-link", "error", "no link");
  else say("peer-link", status.ready ? "good" : "warning", `lag ${status.lag_changes}`);
}

function showObserver(status) {
  const { master } = status.observer;
  document.title = "Observing · twinsm";
  say("verdict", master ? "good" : "error", "Only observing: it will never become master");
  showHead("self", "This observer", status.self, true);
  showHead("peer", "Master", master, Boolean(master), "none is seen");
  say("managers", "", "Observer");
  say("peer-link", "faint", "watches");
}

function showStatus(status) {
  const size = status.fabric;
  const groups = [count(size.groups, "multicast group"), count(size.members, "membership")];
  if (status.observer) showObserver(status);
  else showPair(status);
  say("version", "", `version ${status.version}`);
  fill("facts", ...Object.entries(factsOf(status)).filter(([, text]) => text)
    .flatMap(([name, text]) => [element("dt", "", name), element("dd", "", text)]));
  showAlarms(status);
  say("size", "", [count(size.switches, "switch", "switches"), count(size.adapters, "adapter"),
    ...(status.observer ? [] : groups)].join(", "));
}

async function refreshEvents() {
  const next = events.length ? events[0].number + 1 : 0;
  events = (await load(`events?first=${next}`)).reverse().concat(events).slice(0, ROWS_SHOWN);
  fill("events", table("", {
    "Time (UTC)": (event) => event.time.replace("T", " ").slice(0, -1),
    "Event": (event) => event.event,
    "What happened": (event) => event.text,
  }, events, { classOf: (event) => event.level }));
}

// The map. Hosts are not drawn one by one, so its cost follows the switches.

// Leaves go at the bottom, and each other switch as many rows up as it is hops from one.
function arrangeInRows(switches) {
  const rows = [];
  const placed = new Set();
  const mostHosts = switches.reduce((most, node) => Math.max(most, node.hosts), 0);
  let row = switches.filter((node) => 4 * node.hosts > mostHosts);
  while (placed.size < switches.length) {
    if (!row.length) row = switches.filter((node) => !placed.has(node));
    row.forEach((node) => placed.add(node));
    rows.push(row);
    row = [...new Set(row.flatMap((node) => node.peers))].filter((node) => !placed.has(node));
  }
  return rows;
}

// Switches with the same neighbours end up side by side, which untangles a fat tree's pods.
function layOut(switches) {
  const bySlot = new Map(switches.map((node) => [node.slot, node]));
  const byName = new Intl.Collator("en", { numeric: true }).compare;
  switches.sort((a, b) => byName(a.name, b.name)).forEach((node, index) => {
    node.index = index;
    node.peers = [...new Set(node.neighbours)].map((slot) => bySlot.get(slot)).filter(Boolean);
  });
  const rows = arrangeInRows(switches);
  rows.forEach((row, height) => {
    for (const node of row) {
      const below = node.peers.filter((peer) => peer.x !== undefined);
      node.rank = height ? Math.min(1, ...below.map((peer) => peer.x))
        : Math.min(switches.length, ...node.peers.map((peer) => peer.index));
    }
    row.sort((a, b) => a.rank - b.rank || a.index - b.index).forEach((node, place) => {
      node.x = (place + 0.5) / row.length;
      node.y = rows.length > 1 ? 1 - height / (rows.length - 1) : 0.5;
      node.room = 1 / row.length;
    });
  });
}

function position(node) {
  return [node.x * $("map").clientWidth, 24 + node.y * ($("map").clientHeight - 72)];
}

// Each is stroked alone: one path of twenty thousand crossing lines takes seconds to fill.
function strokeLinks(pen, links, colour, width, alpha) {
  Object.assign(pen, { strokeStyle: colour, lineWidth: width, globalAlpha: alpha });
  for (const [from, to] of links) {
    const [x, y] = position(from);
    const [farX, farY] = to ? position(to) : [x, y + 22];
    pen.beginPath();
    pen.moveTo(x, y);
    if (y === farY) pen.quadraticCurveTo((x + farX) / 2, y - Math.abs(x - farX) / 5, farX, y);
    else pen.lineTo(farX, farY);
    pen.stroke();
  }
  pen.globalAlpha = 1;
}

function drawSwitch(pen, node, colour, isMarked) {
  const [x, y] = position(node);
  const room = node.room * $("map").clientWidth;
  const width = Math.max(isMarked ? 7 : 1, Math.min(44, room * 0.75));
  pen.fillStyle = colour;
  pen.fillRect(x - width / 2, y - 6, width, 12);
  if (node.hosts) pen.fillRect(x - width / 2, y + 9, width, 3);
  if (isMarked || pen.measureText(node.name).width < room - 4) {
    const half = pen.measureText(node.name).width / 2;
    const labelX = Math.min(Math.max(x, half), $("map").clientWidth - half);
    pen.fillText(node.name, labelX, node.y === 1 ? y + 36 : y - 11);
  }
}

function drawMap() {
  const canvas = $("map");
  const pen = canvas.getContext("2d");
  const colour = (name) => getComputedStyle(canvas).getPropertyValue(`--${name}`);
  const links = fabric.switches.flatMap((node) =>
    node.peers.filter((peer) => peer.index > node.index).map((peer) => [node, peer]));
  const bad = fabric.badLinks
    .map((link) => [fabric.byGuid.get(link.from_guid), fabric.byGuid.get(link.to_guid)])
    .filter(([from]) => from);
  const selected = fabric.byGuid.get(fabric.selected);

  canvas.width = canvas.clientWidth * devicePixelRatio;
  canvas.height = canvas.clientHeight * devicePixelRatio;
  pen.scale(devicePixelRatio, devicePixelRatio);
  Object.assign(pen, { font: "11px system-ui, sans-serif", textAlign: "center" });
  strokeLinks(pen, links, colour("faint"), 1, Math.min(0.4, 3 / Math.sqrt(links.length + 1)));
  if (selected)
    strokeLinks(pen, selected.peers.map((peer) => [selected, peer]), colour("accent"), 1, 0.9);
  strokeLinks(pen, bad, colour("bad"), 2.5, 1);
  fabric.switches.forEach((node) => drawSwitch(pen, node, colour("faint"), false));
  for (const node of new Set(bad.flat()))
    if (node) drawSwitch(pen, node, colour("bad"), bad.length <= 10);
  if (selected) drawSwitch(pen, selected, colour("accent"), true);
}

function switchAt(event) {
  const distance = (node) => {
    const [x, y] = position(node);
    return Math.hypot(x - event.offsetX, y - event.offsetY);
  };
  return fabric.switches.filter((node) => distance(node) < 24)
    .sort((a, b) => distance(a) - distance(b))[0];
}

function linkTable(caption, links, limit) {
  return table(caption, {
    "From": (link) => `${link.from} port ${link.from_port}`,
    "To": (link) => `${link.to} port ${link.to_port}`,
    "State": (link) => link.state,
    "Speed": (link) => `${link.gbps ?? "?"} Gb/s on ${count(link.lanes, "lane")}`,
    "Trouble": (link) => link.trouble,
  }, links, {
    classOf: (link) => link.trouble ? "error" : "",
    onPick: (link) => select(fabric.selected === link.from_guid ? link.to_guid : link.from_guid),
    limit,
  });
}

async function showSelected() {
  const guid = fabric.selected;
  const ports = guid ? await load(`ports?first=${guid}&last=${guid}`) : [];
  if (guid !== fabric.selected) return;
  if (ports.length) fill("detail", linkTable(`${ports[0].from} (${guid})`, ports, Infinity));
  else fill("detail");
}

function select(guid) {
  fabric.selected = guid;
  drawMap();
  showSelected();
}

async function refreshFabric() {
  const answers = await Promise.all([load("switches"), load("bad_links")]);
  const text = JSON.stringify(answers);
  fabric.nodes = null;
  if (text !== fabric.lastText) {
    [fabric.switches, fabric.badLinks] = answers;
    fabric.lastText = text;
    fabric.byGuid = new Map(fabric.switches.map((node) => [node.guid, node]));
    layOut(fabric.switches);
    drawMap();
  }
  fill("bad-links", fabric.badLinks.length
    ? linkTable(count(fabric.badLinks.length, "bad link"), fabric.badLinks)
    : element("p", "good", "No bad links."));
  await showSelected();
}

// The list of nodes is long, so it is fetched only for a search.
async function search() {
  const nodes = await (fabric.nodes ??= load("nodes"));
  const words = $("search").value.trim().toLowerCase();
  if (!words) return fill("found");
  const found = nodes.filter((node) => node.name.toLowerCase().includes(words) ||
    String(node.lid) === words || (words.length > 5 && node.guid.includes(words)));
  fill("found", table(count(found.length, "port") + " found", {
    "Name": (node) => node.name,
    "LID": (node) => node.lid,
    "GUID": (node) => node.guid,
    "Attached to": (node) => node.attached_to,
  }, found, { onPick: (node) => select(node.attached_to_guid ?? node.node_guid) }));
}

async function refreshStatus() {
  try {
    const status = await load("status");
    if (status.started_at_s !== fabric.startedAt) events = [];
    fabric.startedAt = status.started_at_s;
    showStatus(status);
    document.body.className = "";
    await refreshEvents();
  } catch {
    document.body.className = "unreachable";
    document.title = "NO ANSWER · twinsm";
    say("verdict", "error", "This twin does not answer. What follows is out of date.");
  }
}

function repeat(refresh, everyMs) {
  refresh().finally(() => setTimeout(repeat, everyMs, refresh, everyMs));
}

$("map").onclick = (event) => select(switchAt(event)?.guid);
$("map").onmousemove = (event) => {
  const node = switchAt(event);
  say("hint", "", node ? `${node.name}: ${count(node.hosts, "host")}, ` +
    `${count(node.neighbours.length, "link")} to switches` : HINT);
};
$("search").oninput = search;
window.onresize = drawMap;
matchMedia("(prefers-color-scheme: dark)").onchange = drawMap;
say("hint", "", HINT);
repeat(refreshStatus, STATUS_EVERY_MS);
repeat(refreshFabric, FABRIC_EVERY_MS);
