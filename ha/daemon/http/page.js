// Text from the fabric reaches the page only as text nodes and canvas text, never as markup.
"use strict";

const STATUS_EVERY_MS = 2000;
const FABRIC_EVERY_MS = 10000;
const ANSWER_WITHIN_MS = 8000;
const ROWS_SHOWN = 100;
const CONGESTED_SHOWN = 20;
const HINT = "Each box is a switch, and the bar under it its hosts. Click one to see its ports.";

const fabric = { switches: [], marks: [], byGuid: new Map(), selected: null, nodes: null };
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

// A mark is a pair of GUIDs. Where one is no switch's, it hangs below the other as a host's link.
// The gravest kind comes last, and so is drawn on top.
const ends = (link) => [link.from_guid, link.to_guid];
const TROUBLES = {
  congested: { ofLinks: ({ traffic }) => traffic.map(ends) },
  drained: {
    ofLinks: ({ drains }) => drains.filter((drain) => drain.port).map((drain) =>
      [drain.guid, drain.to_guid]),
    ofSwitches: ({ drains }) => drains.filter((drain) => !drain.port).map((drain) => drain.guid),
  },
  sick: {
    ofLinks: ({ agents }) => agents.filter((agent) => agent.type !== "switch")
      .map((agent) => [agent.attached_to_guid, null]),
    ofSwitches: ({ agents }) => agents.filter((agent) => agent.type === "switch")
      .map((agent) => agent.node_guid),
  },
  bad: { ofLinks: ({ bad_links: links }) => links.map(ends) },
  missing: {
    dash: [5, 4],
    ofLinks: ({ missing }) => missing.filter((part) => part.type === "cable" && !part.drained)
      .map(ends),
    ofSwitches: ({ missing }) => missing.filter((part) => part.type === "switch" && !part.drained)
      .map((part) => part.guid),
  },
};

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

// A missing switch keeps its place, so that the picture does not shift when a rack goes dark.
function withMissing(present, missing) {
  const absent = missing.filter((part) => part.type === "switch").map((part) =>
    ({ ...part, slot: part.guid, neighbours: [], isAbsent: true }));
  const byGuid = new Map([...absent, ...present].map((node) => [node.guid, node]));
  for (const node of absent) {
    for (const peer of node.neighbour_guids.map((guid) => byGuid.get(guid)).filter(Boolean)) {
      node.neighbours.push(peer.slot);
      if (!peer.isAbsent) (peer.lost ??= []).push(node.slot);
    }
  }
  return [...byGuid.values()];
}

// Switches with the same neighbours end up side by side, which untangles a fat tree's pods.
function layOut(switches) {
  const bySlot = new Map(switches.map((node) => [node.slot, node]));
  const byName = new Intl.Collator("en", { numeric: true }).compare;
  switches.sort((a, b) => byName(a.name, b.name)).forEach((node, index) => {
    node.index = index;
    node.peers = [...new Set([...node.neighbours, ...node.lost ?? []])]
      .map((slot) => bySlot.get(slot)).filter(Boolean);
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
function strokeLinks(pen, links, colour, width, alpha, dash = []) {
  pen.setLineDash(dash);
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
  pen.setLineDash([]);
}

// One that is marked stands out of its row, however crowded that is. An absent one is hollow.
function drawSwitch(pen, node, colour, isMarked) {
  const [x, y] = position(node);
  const width = Math.max(isMarked ? 9 : 1, Math.min(44, node.room * $("map").clientWidth * 0.75));
  const height = isMarked ? 16 : 12;
  const box = [x - width / 2, y - height / 2, width, height];
  Object.assign(pen, { fillStyle: colour, strokeStyle: colour, lineWidth: 2 });
  if (node.isAbsent) {
    pen.clearRect(...box);
    pen.strokeRect(...box);
    return;
  }
  pen.fillRect(...box);
  if (node.hosts) pen.fillRect(x - width / 2, y + 9, width, 3);
}

// The first names get their places. One that would cover another is left out.
function drawNames(pen, named, ground) {
  const taken = [];
  for (const [node, colour] of named) {
    const [x, y] = position(node);
    const half = pen.measureText(node.name).width / 2 + 2;
    const box = { x: Math.min(Math.max(x, half), $("map").clientWidth - half), y, half };
    if (taken.some((other) => other.y === y && Math.abs(other.x - box.x) < other.half + half))
      continue;
    taken.push(box);
    const baseline = node.y === 1 ? y + 36 : y - 13;
    pen.fillStyle = ground;
    pen.fillRect(box.x - half, baseline - 10, 2 * half, 13);
    pen.fillStyle = colour;
    pen.fillText(node.name, box.x, baseline);
  }
}

function drawMap() {
  const canvas = $("map");
  const pen = canvas.getContext("2d");
  const colour = (name) => getComputedStyle(canvas).getPropertyValue(`--${name}`);
  const links = fabric.switches.filter((node) => !node.isAbsent).flatMap((node) =>
    node.peers.filter((peer) => peer.index > node.index && !peer.isAbsent)
      .map((peer) => [node, peer]));
  const selected = fabric.byGuid.get(fabric.selected);

  canvas.width = canvas.clientWidth * devicePixelRatio;
  canvas.height = canvas.clientHeight * devicePixelRatio;
  pen.scale(devicePixelRatio, devicePixelRatio);
  Object.assign(pen, { font: "11px system-ui, sans-serif", textAlign: "center" });
  strokeLinks(pen, links, colour("faint"), 1, Math.min(0.4, 3 / Math.sqrt(links.length + 1)));
  if (selected)
    strokeLinks(pen, selected.peers.map((peer) => [selected, peer]), colour("accent"), 1, 0.9);
  for (const mark of fabric.marks)
    strokeLinks(pen, mark.links, colour(mark.kind), 2.5, 1, TROUBLES[mark.kind].dash);
  fabric.switches.forEach((node) => drawSwitch(pen, node, colour("faint"), false));

  const coloured = (nodesOf) => fabric.marks.flatMap((mark) =>
    nodesOf(mark).map((node) => [node, colour(mark.kind)]));
  const marked = [...coloured((mark) => mark.switches),
    ...(selected ? [[selected, colour("accent")]] : [])];
  const touched = coloured((mark) => mark.links.flat().filter(Boolean));
  const roomy = fabric.switches.filter((node) =>
    pen.measureText(node.name).width < node.room * canvas.clientWidth - 4);
  marked.forEach(([node, ink]) => drawSwitch(pen, node, ink, true));
  drawNames(pen, [...marked.reverse(), ...touched.reverse(),
    ...roomy.map((node) => [node, colour("faint")])], colour("card"));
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

function markTroubles(listings) {
  const find = (guid) => fabric.byGuid.get(guid);
  fabric.marks = Object.entries(TROUBLES).map(([kind, { ofLinks, ofSwitches }]) => ({
    kind,
    links: ofLinks(listings).map((pair) => pair.map(find).filter(Boolean))
      .filter((pair) => pair.length),
    switches: (ofSwitches?.(listings) ?? []).map(find).filter(Boolean),
  }));
  fill("legend", ...fabric.marks.filter((mark) => mark.links.length + mark.switches.length)
    .reverse().map((mark) => element("span", mark.kind, mark.kind)));
}

function listTroubles({ missing, drains, agents, traffic, bad_links: badLinks }) {
  const parts = ["switch", "cable", "host"].flatMap((type) =>
    missing.filter((part) => part.type === type && !part.with_switch));
  const list = (id, caption, columns, rows, guidOf) => fill(id, rows.length
    ? table(caption, columns, rows, { onPick: (row) => select(guidOf(row)) }) : "");
  const end = (name, port) => port ? `${name} port ${port}` : name;

  list("missing", `${count(parts.length, "part")} missing`, {
    "Type": (part) => part.type,
    "Name": (part) => part.name,
    "Since (UTC)": (part) => part.since.replace("T", " ").slice(0, 19),
    "Detail": (part) => part.drained ? "drained" : part.detail,
  }, parts, (part) => part.from_guid ?? part.guid);
  fill("bad-links", badLinks.length ? linkTable(count(badLinks.length, "bad link"), badLinks)
    : element("p", "good", "No bad links."));
  list("sick", count(agents.length, "sick device"), {
    "Name": (agent) => agent.name,
    "Attached to": (agent) => agent.attached_to,
    "Its agent is": (agent) => agent.state,
  }, agents, (agent) => agent.attached_to_guid ?? agent.node_guid);
  list("drained", `${count(drains.length, "part")} drained`, {
    "Part": (drain) => end(drain.switch, drain.port),
    "To": (drain) => drain.to && end(drain.to, drain.to_port),
    "State": (drain) => drain.state,
  }, drains, (drain) => drain.guid);
  list("congested", "The links that wait most", {
    "From": (link) => end(link.from, link.from_port),
    "To": (link) => end(link.to, link.to_port),
    "Wait ticks a second": (link) => link.wait_per_s.toLocaleString("en"),
    "Gb/s": (link) => link.sent_gbps?.toFixed(1),
  }, traffic, (link) => fabric.byGuid.has(link.from_guid) ? link.from_guid : link.to_guid);
}

// The standby has to ask the master, which may just have gone.
async function loadCongested() {
  if (!fabric.hasTraffic) return [];
  const rows = await load(`traffic?limit=${CONGESTED_SHOWN}`).catch(() => []);
  return rows.filter((link) => link.wait_per_s > 0);
}

async function refreshFabric() {
  const names = ["switches", "bad_links", "missing", "drains", "agents"];
  const [traffic, ...answers] = await Promise.all([loadCongested(), ...names.map(load)]);
  const listings = { traffic, ...Object.fromEntries(names.map((name, i) => [name, answers[i]])) };
  const text = JSON.stringify([answers, traffic.map(ends)]);
  fabric.nodes = null;
  if (text !== fabric.lastText) {
    fabric.lastText = text;
    fabric.switches = withMissing(listings.switches, listings.missing);
    fabric.byGuid = new Map(fabric.switches.map((node) => [node.guid, node]));
    layOut(fabric.switches);
    markTroubles(listings);
    drawMap();
  }
  listTroubles(listings);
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
    fabric.hasTraffic = status.perfmgr && Boolean(status.master_guid || status.observer);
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
new ResizeObserver(drawMap).observe($("map"));
matchMedia("(prefers-color-scheme: dark)").onchange = drawMap;
say("hint", "", HINT);
refreshStatus().then(() => {
  setTimeout(repeat, STATUS_EVERY_MS, refreshStatus, STATUS_EVERY_MS);
  repeat(refreshFabric, FABRIC_EVERY_MS);
});
