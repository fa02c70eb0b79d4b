// The list of recent vetoes, and the predicted path of the one that is chosen.

import { byId, clock, make, number, plural, sentence, write } from "./page.js";
import { Plot, limitsOf, roundTicks, widened } from "./plot.js";

const KEPT = 20;

const entries = new Map(); // by first step, oldest first
let charts = [];
let pinned = null;
let held = "";

function action(given) {
  if (given === null) return "the plant's own control";
  if (typeof given === "string") return given;
  const moves = Object.entries(given).filter(([, change]) => change !== 0);
  return moves.map(([name, change]) => `${name} ${change > 0 ? "+" : ""}${number(change)}`).join(", ") || "no change";
}

export function layOutVetoes(spec) {
  held = spec.period === "lockstep" ? "" : " left to stand as if the gateway had failed,";
  entries.clear();
  pinned = null;
  byId("vetoes").replaceChildren();
  charts = spec.signals.map((signal) => ({ ...signal, limits: limitsOf(spec, signal.name), canvas: make("canvas", "") }));
  const elements = charts.map(({ name, canvas }) => make("div", "", name, make("div", "plot", canvas)));
  byId("paths").replaceChildren(...elements);
}

export function addVetoes(vetoes, count) {
  for (const veto of vetoes) {
    const row = entries.get(veto.step)?.row ?? addRow(veto);
    entries.set(veto.step, { veto, row });
    write(row.children[3], sentence(veto.reason.replaceAll("_", " ")) + (veto.steps > 1 ? ` ×${veto.steps}` : ""));
  }
  for (const step of [...entries.keys()].slice(0, -KEPT)) {
    entries.get(step).row.remove();
    entries.delete(step);
  }
  write("veto-count", `${count} since the gateway started`);
}

function addRow(veto) {
  const texts = [clock(veto.time), String(veto.step), action(veto.proposed), "", veto.why];
  const row = make("button", "veto", ...texts.map((text, at) => make(at === 3 ? "b" : "span", "", text)));
  // Not on click alone: the list may move between press and release.
  for (const event of ["pointerdown", "click"]) row.addEventListener(event, () => (pinned = veto));
  byId("vetoes").prepend(row);
  return row;
}

byId("follow").addEventListener("click", () => (pinned = null));

/** Gives the veto that is shown: the chosen one, or else the latest that has a path. */
export function showVetoes() {
  const vetoes = [...entries.values()].map((entry) => entry.veto);
  const shown = pinned ?? vetoes.findLast((veto) => veto.path?.length) ?? vetoes.at(-1);
  for (const [step, { row }] of entries) row.ariaPressed = step === shown?.step;
  byId("follow").hidden = pinned === null;
  byId("paths").hidden = !shown?.path?.length;
  write("path-why", shown ? account(shown) : "");
  if (shown?.path?.length) charts.forEach((chart, index) => draw(chart, [shown.state, ...shown.path].map((row) => row[index])));
  return shown;
}

function account(veto) {
  const story = `Step ${veto.step}: proposed ${action(veto.proposed)}, executed ${action(veto.executed)}. ${sentence(veto.why)}.`;
  if (veto.path_of === null) return `${story} This veto rests on no prediction.`;
  if (veto.path === null) return `${story} Its path was not worked out, to spare the control loop.`;
  if (veto.path.length === 0) return `${story} The shield has no model of the plant to predict a path with.`;
  return `${story} Below: ${action(veto.path_of)},${held} then the backup, for ${plural(veto.path.length, "step")}.`;
}

function draw({ canvas, limits }, values) {
  const span = [0, values.length - 1];
  const reach = widened([], values);
  const plot = new Plot(canvas, span, reach, { bottom: 16 });
  const crossed = limits.filter((limit) => reach[0] <= limit && limit <= reach[1]);
  for (const limit of crossed) plot.limit(limit, span);
  plot.line(values.map((value, step) => [step, value]));
  plot.frame([...crossed, ...reach], roundTicks(span).filter(Number.isInteger));
}
