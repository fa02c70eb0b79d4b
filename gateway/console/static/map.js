// The learned safe area over two signals, with the plant's recent track and a vetoed path on it.

import { get } from "./gateway.js";
import { byId, clock, number, write } from "./page.js";
import { COLOURS, Plot, roundTicks } from "./plot.js";

const TRACK_STEPS = 12;
const FILLS = { s: "#ffffff", c: hatching(), u: "#7f878f", "?": "#ced2d6" };
const choosers = [byId("map-x"), byId("map-y")];

let signals = [];
let axes = [];
let area = null;

function hatching() {
  const pen = new OffscreenCanvas(6, 6).getContext("2d");
  pen.fillStyle = "#f4f5f6";
  pen.fillRect(0, 0, 6, 6);
  pen.fillStyle = "#7f878f";
  for (let at = 0; at < 6; at++) pen.fillRect(at, 5 - at, 1, 1);
  return pen.createPattern(pen.canvas, "repeat");
}

for (const swatch of document.querySelectorAll("[data-cell]")) {
  Object.assign(swatch, { width: 14, height: 10 });
  Object.assign(swatch.getContext("2d"), { fillStyle: FILLS[swatch.dataset.cell] }).fillRect(0, 0, 14, 10);
}

function choose(chosen) {
  [axes, area] = [chosen, null];
  choosers.forEach((chooser, at) => (chooser.selectedIndex = axes[at]));
}

for (const chooser of choosers) {
  chooser.addEventListener("change", () => {
    const chosen = choosers.map((each) => each.selectedIndex);
    choose(chosen[0] === chosen[1] ? [axes[1], axes[0]] : chosen);
  });
}

/** At first: the first actuator across, and a sensor that a limit names up. */
export function layOutMap(spec) {
  signals = spec.signals;
  for (const chooser of choosers) chooser.replaceChildren(...signals.map(({ name }) => new Option(name)));
  const named = spec.limits.join(" ").split(/[^\p{L}\p{N}_]+/u);
  const limited = signals.findIndex(({ name, kind }) => kind === "sensor" && named.includes(name));
  choose([signals.findIndex(({ kind }) => kind === "actuator"), Math.max(limited, 0)]);
}

export async function fetchMap() {
  const asked = axes;
  const reply = await get("console/map", { x: asked[0], y: asked[1] }).catch(() => null);
  if (asked === axes) area = reply?.map ?? null;
}

export function showMap(history, state, veto) {
  const ranges = axes.map((axis) => signals[axis].range);
  const plot = new Plot(byId("map"), ...ranges, { bottom: 17, inset: 0 });
  const project = (point) => axes.map((axis) => point?.[axis]);
  plot.band(...ranges[0], FILLS["?"]);
  if (area) fill(plot);
  plot.frame(roundTicks(ranges[1]), roundTicks(ranges[0]));
  plot.line(history.slice(-TRACK_STEPS).map((row) => project(row.state)), { colour: COLOURS.soft, width: 1 });
  if (veto?.path?.length) {
    const path = [veto.state, ...veto.path].map(project);
    plot.line(path, { colour: "#fff", width: 4 });
    plot.line(path, { width: 2, dash: [4, 3] });
  }
  const inside = !state || mark(plot, project(state), ranges);
  const held = signals.flatMap(({ name }, at) => (area && area.held[at] !== null ? `${name} ${number(area.held[at])}` : []));
  const notes = [
    !inside && "The present state is off the map, beyond the marker.",
    area ? `Drawn at ${clock(area.time)}, as if the plant had rested at each place.` : "No map yet.",
    held.length && `Other signals: ${held.join(", ")}.`,
  ];
  write("map-note", notes.filter(Boolean).join(" "));
}

function fill(plot) {
  const { side, cells } = area;
  const x = (column) => Math.round(plot.left + (column * (plot.right - plot.left)) / side);
  const y = (row) => Math.round(plot.bottom - (row * (plot.bottom - plot.top)) / side);
  for (let row = 0; row < side; row++) {
    for (const run of cells.slice(row * side, (row + 1) * side).matchAll(/(.)\1*/g)) {
      plot.pen.fillStyle = FILLS[run[1]];
      plot.pen.fillRect(x(run.index), y(row + 1), x(run.index + run[0].length) - x(run.index), y(row) - y(row + 1));
    }
  }
}

/** Whether the point is on the map. If not, the marker stands at the nearest edge. */
function mark(plot, point, ranges) {
  const [x, y] = point.map((value, at) => Math.min(Math.max(value, ranges[at][0]), ranges[at][1]));
  for (const [radius, colour] of [[8, COLOURS.ink], [6.5, "#fff"], [4, COLOURS.ink]]) {
    plot.pen.beginPath();
    plot.pen.arc(plot.x(x), plot.y(y), radius, 0, 2 * Math.PI);
    plot.pen.fillStyle = colour;
    plot.pen.fill();
  }
  return x === point[0] && y === point[1];
}
