"use strict";
/* The data, which page.c writes. Times are in nanoseconds.
 *
 *   workers, skipNames
 *   systems  [{name, track, dag, depth, next}]; `order` lists their numbers by track and depth
 *   times    four numbers a tick: its number less the one before, duration, fence, disk wait
 *   details  for some ticks, in order: {index, logBytes, path, rows, spans}, where a row is
 *            [start, duration, entities, skip, failure?] and a span
 *            [start, duration, system, worker]
 */
const element = (id) => document.getElementById(id);
const trace = JSON.parse(element("data").textContent);
const tickCount = trace.times.length / 4;
const tickNumbers = new Float64Array(tickCount);
const durations = new Float64Array(tickCount);
for (let index = 0, number = 0; index < tickCount; index++) {
  tickNumbers[index] = number += trace.times[4 * index];
  durations[index] = trace.times[4 * index + 1];
}
const fenceOf = (index) => trace.times[4 * index + 2];
const waitOf = (index) => trace.times[4 * index + 3];
const systemsOf = (index) => durations[index] - fenceOf(index) - waitOf(index);
const bySlowness = [...trace.details].sort((a, b) => durations[b.index] - durations[a.index]);

const view = { first: 0, end: tickCount, detail: bySlowness[0], dragFrom: null, dragTo: null };

function timeText(nanoseconds) {
  const [scale, unit] = [[1e9, "s"], [1e6, "ms"], [1e3, "\u00b5s"]].find(
    ([scale]) => nanoseconds >= scale) ?? [1, "ns"];
  return `${Number((nanoseconds / scale).toPrecision(3))} ${unit}`;
}

const clamp = (value, least, most) => Math.max(least, Math.min(most, value));
const colourOf = (system) => `hsl(${(system * 137.5 + 205) % 360} 60% 76%)`;
const percentile = (sorted, share) => sorted[Math.ceil(sorted.length * share) - 1];
const leastBy = (list, cost) =>
  list.reduce((best, next) => (cost(next) < cost(best) ? next : best));

/* Round values from 0 to `most`: at most `count` after the first. */
function axisValues(most, count) {
  const rough = Math.max(1, most / Math.max(1, count));
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
  return Array.from({ length: Math.floor(most / step) + 1 }, (_, i) => i * step);
}

function draw(parent, tag, attributes, text) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  if (text !== undefined) node.textContent = text;
  return parent.appendChild(node);
}

/* The chart of tick times. It is a canvas, whose cost follows its width and not the trace. */

const chart = element("chart");
const plot = { left: 58, top: 10, bottom: 22, right: 8 };
const plotWidth = () => Math.max(1, chart.clientWidth - plot.left - plot.right);
const xOf = (index) => plot.left + ((index - view.first) / (view.end - view.first)) * plotWidth();
const columnCount = () => Math.min(view.end - view.first, Math.ceil(plotWidth() / 2));

function columnAt(number) {
  const edge = (at) => view.first + Math.floor((at * (view.end - view.first)) / columnCount());
  const column = { first: edge(number), end: edge(number + 1), slowest: edge(number) };
  for (let index = column.first; index < column.end; index++) {
    if (durations[index] > durations[column.slowest]) column.slowest = index;
  }
  return column;
}

function columnUnder(x) {
  const number = Math.floor(((x - plot.left) / plotWidth()) * columnCount());
  return columnAt(clamp(number, 0, columnCount() - 1));
}

/* Sorting is the costly part, so it is done once for a zoom, and not for each move of a drag. */
function measureView() {
  view.columns = Array.from({ length: columnCount() }, (_, number) => columnAt(number));
  for (const column of view.columns) {
    column.median = percentile(durations.slice(column.first, column.end).sort(), 0.5);
  }
  const peaks = Float64Array.from(view.columns, (column) => durations[column.slowest]).sort();
  const cut = element("clip").checked ? 2 * percentile(peaks, 0.75) : Infinity;
  view.ceiling = Math.max(1, Math.min(percentile(peaks, 1), cut));
}

function drawChartAxes(pen, paint, yOf) {
  pen.font = "12px system-ui, sans-serif";
  pen.textBaseline = "middle";
  pen.textAlign = "right";
  for (const value of axisValues(view.ceiling, 5)) {
    paint("rule", plot.left, yOf(value), plotWidth(), 1);
    pen.fillStyle = getComputedStyle(chart).getPropertyValue("--faint");
    pen.fillText(value > 0 ? timeText(value) : "0", plot.left - 6, yOf(value));
  }
  pen.textAlign = "center";
  for (const value of axisValues(view.end - view.first - 1, plotWidth() / 110)) {
    const x = Math.min(xOf(view.first + value + 0.5), chart.clientWidth - 24);
    pen.fillText(tickNumbers[view.first + value], x, yOf(0) + 13);
  }
}

function drawChart() {
  chart.width = chart.clientWidth * devicePixelRatio;
  chart.height = chart.clientHeight * devicePixelRatio;
  const pen = chart.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  const style = getComputedStyle(chart);
  const paint = (colour, ...box) => {
    pen.fillStyle = style.getPropertyValue(`--${colour}`);
    pen.fillRect(...box);
  };
  const height = chart.clientHeight - plot.top - plot.bottom;
  const yOf = (time) => plot.top + height * (1 - Math.min(1, time / view.ceiling));
  drawChartAxes(pen, paint, yOf);
  for (const { first, end, slowest, median } of view.columns) {
    const x = Math.round(xOf(first));
    const room = Math.round(xOf(end)) - x;
    const width = room > 4 ? room - 1 : room;
    const bar = (colour, time) => paint(colour, x, yOf(time), width, yOf(0) - yOf(time));
    bar("wait", durations[slowest]);
    bar("fence", durations[slowest] - waitOf(slowest));
    bar("systems", systemsOf(slowest));
    if (columnCount() < view.end - view.first) paint("ink", x, yOf(median) - 1, width, 2);
    if (durations[slowest] > view.ceiling) paint("ink", x, plot.top - 6, width, 4);
  }
  if (view.detail.index >= view.first && view.detail.index < view.end) {
    paint("critical", xOf(view.detail.index + 0.5) - 1, 0, 2, yOf(0) + 5);
  }
  if (view.dragTo !== null) {
    pen.globalAlpha = 0.15;
    paint("ink", view.dragFrom, plot.top, view.dragTo - view.dragFrom, height);
  }
}

function describeTick(index) {
  return `Tick ${tickNumbers[index]} took ${timeText(durations[index])}: systems ` +
    `${timeText(systemsOf(index))}, fence ${timeText(fenceOf(index))}, disk wait ` +
    `${timeText(waitOf(index))}.`;
}

function describeChart() {
  const each = Math.ceil((view.end - view.first) / columnCount());
  element("chart-note").textContent =
    (each > 1 ? `A bar is the slowest of up to ${each} ticks. ` : "") +
    "Drag to zoom, and click for a timeline. A mark on top means that a bar is cut off.";
}

function zoom(first, end) {
  Object.assign(view, { first, end });
  element("reset").disabled = end - first === tickCount;
  measureView();
  drawChart();
  describeChart();
}

/* The timeline of the chosen tick. */

function describeRow(system) {
  const [, duration, entities, skip, failure] = view.detail.rows[system];
  if (failure) return `failed: ${failure}`;
  if (skip) return `skipped: ${trace.skipNames[skip]}`;
  return timeText(duration) + (entities > 0 ? `, ${entities} entities` : "");
}

function drawTimeline() {
  const svg = element("timeline");
  const { index, path, rows, spans } = view.detail;
  const [left, laneHeight, top] = [88, trace.workers > 16 ? 18 : 28, 20];
  const lanes = Array.from({ length: trace.workers + 1 }, (_, lane) =>
    lane === 0 ? "critical path" : `worker ${lane - 1}`);
  const bottom = top + lanes.length * laneHeight;
  svg.replaceChildren();
  svg.setAttribute("height", bottom);
  const width = Math.max(1, svg.clientWidth - left);
  const total = Math.max(1, element("systems-only").checked ? systemsOf(index) : durations[index]);
  const xAt = (time) => left + (time / total) * width;
  const boxIn = (lane) => ({ y: top + lane * laneHeight + 2, height: laneHeight - 4 });
  lanes.forEach((name, lane) => {
    draw(svg, "rect", { x: left, width, ...boxIn(lane), class: "lane" });
    draw(svg, "text", { x: 0, y: top + (lane + 0.5) * laneHeight, class: "axis" }, name);
  });
  for (const value of axisValues(total * 0.96, width / 90)) {
    draw(svg, "line", { x1: xAt(value), x2: xAt(value), y1: top - 3, y2: bottom, class: "grid" });
    draw(svg, "text", { x: xAt(value), y: 8, class: "axis centred" },
      value ? timeText(value) : "0");
  }
  const block = (lane, start, duration, name, fill, more = "", kind = "") => {
    const room = Math.max(1, (duration / total) * width - 0.5);
    const box = draw(svg, "rect",
      { x: xAt(start), width: room, ...boxIn(lane), fill, class: kind });
    draw(box, "title", {}, `${name}: ${timeText(duration)}, from ${timeText(start)}${more}`);
    const label = [`${name} ${timeText(duration)}`, name].find(
      (text) => text.length * 7.2 + 6 < room);
    const y = top + (lane + 0.5) * laneHeight;
    if (label) draw(svg, "text", { x: xAt(start) + 4, y, class: "on-colour" }, label);
  };
  const systemBlock = (lane, start, duration, system) =>
    block(lane, start, duration, trace.systems[system].name, colourOf(system),
      `\nwhole run: ${describeRow(system)}`, rows[system][4] ? "failed" : "");
  for (const system of path) systemBlock(0, rows[system][0], rows[system][1], system);
  for (const [start, duration, system, worker] of spans) {
    systemBlock(worker + 1, start, duration, system);
  }
  block(0, systemsOf(index), fenceOf(index), "fence", "var(--fence)");
  block(0, durations[index] - waitOf(index), waitOf(index), "disk wait", "var(--wait)");
}

/* The DAG: a row for each depth of each track. */

const node = { height: 36, rowHeight: 58, gap: 16, trackGap: 26 };
node.width = Math.max(176, ...trace.systems.map((system) => system.name.length * 7.5 + 16));

/* Leaves out each edge that a longer way implies. */
function essentialEdges() {
  const reach = [];
  const edges = [];
  for (const from of [...trace.order].reverse()) {
    const { next } = trace.systems[from];
    const further = next.reduce((set, to) => set | reach[to], 0n);
    edges.push(...next.filter((to) => !((further >> BigInt(to)) & 1n)).map((to) => [from, to]));
    reach[from] = next.reduce((set, to) => set | (1n << BigInt(to)), further);
  }
  return edges;
}

function layOutDag() {
  const rows = [];
  for (const number of trace.order) {
    const { track, depth } = trace.systems[number];
    if (rows.at(-1)?.track !== track || rows.at(-1).depth !== depth) {
      rows.push({ track, depth, systems: [] });
    }
    rows.at(-1).systems.push(number);
  }
  const pitch = node.width + node.gap;
  const layout = { edges: essentialEdges(), positions: [], tracks: [], height: 4 };
  const swings = layout.edges.some(([from, to]) =>
    trace.systems[to].depth > trace.systems[from].depth + 1);
  layout.width = (Math.max(1, ...rows.map((row) => row.systems.length)) + Number(swings)) * pitch;
  for (const row of rows) {
    if (row.depth === 0 && row.track) {
      layout.tracks.push({ name: row.track, y: layout.height });
      layout.height += node.trackGap;
    }
    /* Below its predecessors where it can be, so that few edges cross. */
    const wish = new Map(row.systems.map((number) => {
      const above = layout.edges.filter(([, to]) => to === number);
      const sum = above.reduce((total, [from]) => total + layout.positions[from].x, 0);
      return [number, sum / Math.max(1, above.length)];
    }));
    row.systems.sort((a, b) => wish.get(a) - wish.get(b)).forEach((number, i) => {
      const x = layout.width / 2 + (i - (row.systems.length - 1) / 2) * pitch;
      layout.positions[number] = { x, y: layout.height };
    });
    layout.height += node.rowHeight;
  }
  return layout;
}

const dag = layOutDag();

function edgeShape(from, to) {
  const [y1, y2] = [from.y + node.height, to.y - 2];
  /* An edge that passes rows swings out, or it would seem to go through their systems. */
  const side = from.x + to.x < dag.width ? -1 : 1;
  const swing = to.y - from.y > node.rowHeight ? side * node.width * 0.8 : 0;
  const bend = swing ? 10 : (y2 - y1) / 2;
  return `M${from.x},${y1} C${from.x + swing},${y1 + bend} ${to.x + swing},${y2 - bend} ` +
    `${to.x},${y2} m-3,-5 l3,5 l3,-5`;
}

/* The edges between neighbours on the critical path, which may lead through skipped systems. */
function criticalEdges() {
  const { path, rows } = view.detail;
  const found = new Set();
  const reaches = (from, goal, seen) => dag.edges.some((edge) => {
    const to = edge[1];
    if (edge[0] !== from || seen.has(to)) return false;
    seen.add(to);
    return (to === goal || (rows[to][3] !== 0 && reaches(to, goal, seen))) && found.add(edge);
  });
  path.slice(1).forEach((goal, i) => reaches(path[i], goal, new Set()));
  return found;
}

function drawDag() {
  const svg = element("dag");
  const { path, rows } = view.detail;
  svg.replaceChildren();
  svg.setAttribute("width", dag.width);
  svg.setAttribute("height", dag.height);
  for (const { name, y } of dag.tracks) {
    draw(svg, "line", { x1: 0, x2: dag.width, y1: y, y2: y, class: "grid" });
    draw(svg, "text", { x: 0, y: y + 12, class: "axis" }, `track ${name}`);
  }
  const critical = criticalEdges();
  for (const edge of dag.edges) {
    const d = edgeShape(dag.positions[edge[0]], dag.positions[edge[1]]);
    draw(svg, "path", { d, class: critical.has(edge) ? "edge critical" : "edge" });
  }
  trace.systems.forEach((system, number) => {
    const { x, y } = dag.positions[number];
    const [, , , skip, failure] = rows[number];
    const kind = (failure ? "failed" : skip ? "skipped" : "") +
      (path.includes(number) ? " critical" : "");
    const box = draw(svg, "rect", { x: x - node.width / 2, y, width: node.width,
      height: node.height, rx: 5, fill: colourOf(number), class: kind });
    draw(box, "title", {},
      `${system.name}${system.dag ? ` (DAG ${system.dag})` : ""}: ${describeRow(number)}`);
    const style = skip && !failure ? "centred axis" : "centred on-colour";
    draw(svg, "text", { x, y: y + 11, class: style, "font-weight": 600 }, system.name);
    draw(svg, "text", { x, y: y + 26, class: style }, describeRow(number).split(",")[0]);
  });
}

/* Choosing a tick. */

function show(detail, wantedTick = tickNumbers[detail.index]) {
  const tick = tickNumbers[detail.index];
  view.detail = detail;
  element("tick").value = tick;
  element("earlier").disabled = detail === trace.details[0];
  element("later").disabled = detail === trace.details.at(-1);
  element("tick-summary").textContent =
    `${describeTick(detail.index)} It logged ${detail.logBytes.toLocaleString("en")} bytes.`;
  element("timeline-note").textContent =
    (wantedTick === tick ? "" : `This is the nearest to tick ${wantedTick}. `) +
    (trace.details.length === tickCount ? "" :
      `The page holds timelines of ${trace.details.length.toLocaleString("en")} ticks: the ` +
      "slowest, and samples throughout. For others, run pawl profile with --from and --to.");
  drawChart();
  drawTimeline();
  drawDag();
}

function showTick(tick) {
  show(leastBy(trace.details, (detail) => Math.abs(tickNumbers[detail.index] - tick)), tick);
}

function showNeighbour(step) {
  show(trace.details[trace.details.indexOf(view.detail) + step] ?? view.detail);
}

function endDrag(event) {
  const { dragFrom, dragTo } = view;
  view.dragFrom = view.dragTo = null;
  if (dragFrom === null) return;
  if (dragTo === null) {
    showTick(tickNumbers[columnUnder(event.offsetX).slowest]);
  } else {
    const [left, right] = [Math.min(dragFrom, dragTo), Math.max(dragFrom, dragTo)];
    zoom(columnUnder(left).first, columnUnder(right).end);
  }
}

chart.onpointerdown = (event) => {
  view.dragFrom = event.offsetX;
  chart.setPointerCapture(event.pointerId);
};
chart.onpointermove = (event) => {
  element("chart-note").textContent = describeTick(columnUnder(event.offsetX).slowest);
  if (view.dragFrom !== null) {
    view.dragTo = Math.abs(event.offsetX - view.dragFrom) > 4 ? event.offsetX : null;
    drawChart();
  }
};
chart.onpointerup = endDrag;
chart.onpointercancel = () => (view.dragFrom = view.dragTo = null);
chart.onpointerleave = describeChart;
element("reset").onclick = () => zoom(0, tickCount);
element("clip").onchange = () => zoom(view.first, view.end);
element("earlier").onclick = () => showNeighbour(-1);
element("later").onclick = () => showNeighbour(1);
element("tick").onchange = (event) => showTick(Number(event.target.value));
element("systems-only").onchange = drawTimeline;
element("typical").onclick = () => {
  const median = percentile(durations.slice().sort(), 0.5);
  show(leastBy(trace.details, (detail) => Math.abs(durations[detail.index] - median)));
};
for (const detail of bySlowness.slice(0, 6)) {
  const button = element("slowest").appendChild(document.createElement("button"));
  button.textContent = `tick ${tickNumbers[detail.index]}: ${timeText(durations[detail.index])}`;
  button.onclick = () => show(detail);
}
onresize = matchMedia("(prefers-color-scheme: dark)").onchange = () => {
  zoom(view.first, view.end);
  drawTimeline();
};

zoom(0, tickCount);
show(view.detail);
