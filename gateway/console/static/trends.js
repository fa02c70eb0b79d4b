// A strip for the min-reward, for the margin to the limits, and for each signal.

import { byId, clock, make, number, reading, write } from "./page.js";
import { COLOURS, Plot, limitsOf, widened } from "./plot.js";

const MOST_IN_ONE_COLUMN = 7;

let strips = [];
let drawn = "";

export function layOutTrends(spec) {
  const guarded = [
    spec.threshold !== null && { name: "Min-reward", key: "min_reward", floor: spec.threshold, word: "threshold" },
    spec.limits.length > 0 && { name: "Margin to limits", key: "margin", floor: 0, word: "fatal below" },
  ].filter(Boolean);
  strips = [
    ...guarded.map(({ name, key, floor, word }) => ({
      name,
      guarded: true,
      detail: `${word} ${number(floor)}`,
      range: [floor],
      limits: [floor],
      of: (row) => row[key],
      now: (state, last) => number(state && last?.[key]),
    })),
    ...spec.signals.map(({ name, unit, kind, range }, index) => ({
      name,
      unit,
      detail: kind === "actuator" ? "setpoint" : "",
      range,
      limits: limitsOf(spec, name),
      of: (row) => row.state?.[index],
      now: (state) => reading(state?.[index], range),
    })),
  ];
  const elements = strips.map((strip) => {
    Object.assign(strip, { value: make("b", ""), canvas: make("canvas", "") });
    const unit = make("small", "", ` ${strip.unit ?? ""}`);
    const label = make("div", "reading", make("span", "", strip.name), strip.value, unit, make("em", "", strip.detail));
    label.title = strip.name;
    return make("div", "trend", label, make("div", "plot", strip.canvas));
  });
  drawn = "";
  byId("trends").replaceChildren(...elements);
  byId("trends").classList.toggle("many", strips.length > MOST_IN_ONE_COLUMN);
}

/** `state` is null where there is none to show as live. */
export function showTrends(history, state) {
  const width = Number(byId("window").value);
  const rows = history.slice(-width);
  for (const strip of strips) write(strip.value, strip.now(state, rows.at(-1)));
  const [fit, { clientWidth, clientHeight }] = [byId("fit").checked, strips[0].canvas];
  const picture = [rows.at(-1)?.time, width, fit, clientWidth, clientHeight, devicePixelRatio].join();
  if (picture === drawn) return;
  for (const strip of strips) draw(strip, rows, [rows.length - width, rows.length], fit);
  drawn = picture;
  const place = (row) => (row ? `step ${row.step}, ${clock(row.time)}` : "");
  write("span-from", rows.length === width ? place(rows[0]) : "");
  write("span-to", place(rows.at(-1)));
}

function draw(strip, rows, span, fit) {
  const range = widened(fit && !strip.guarded ? [] : strip.range, rows.map(strip.of));
  const plot = new Plot(strip.canvas, span, range, { inset: strip.guarded ? 9 : 4 });
  let from = 0;
  rows.forEach((row, at) => {
    if (row.controller === "agent") from = at + 1;
    else if ((rows[at + 1]?.controller ?? "agent") === "agent") plot.band(from, at + 1, COLOURS.off);
  });
  const limits = strip.limits.filter((limit) => range[0] <= limit && limit <= range[1]);
  for (const limit of limits) plot.limit(limit, span);
  plot.line(rows.flatMap((row, at) => [...(row.gap ? [[]] : []), [at + 1, strip.of(row)]]));
  plot.frame([...limits, ...range]);
  rows.forEach((row, at) => {
    if (row.handover && strip === strips[0]) plot.text("▼", plot.x(at), plot.top + 1, "center", COLOURS.dark);
    if (!row.fatal) return;
    plot.line([[at + 0.5, range[0]], [at + 0.5, range[1]]], { colour: COLOURS.red, width: 2 });
    if (!rows[at - 1]?.fatal) plot.text("▲ fatal", plot.x(at) - 3, plot.top + 14, "right", COLOURS.red);
  });
}
