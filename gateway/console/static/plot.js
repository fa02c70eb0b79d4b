// A pair of axes on a canvas.

import { number } from "./page.js";

const style = getComputedStyle(document.documentElement);
export const COLOURS = Object.fromEntries(
  ["plot", "rule", "off", "ink", "soft", "dark", "red"].map((name) => [name, style.getPropertyValue(`--${name}`)]),
);
const DASHED = [6, 4];
const LABEL_WIDTH = 41;

/** A round number, of which about `parts` make up the span. */
function roundStep(span, parts) {
  const power = 10 ** Math.floor(Math.log10(span / parts));
  return power * [1, 2, 5, 10].find((factor) => factor * power >= span / parts);
}

/** The range, widened to round numbers where that is needed to hold the values. */
export function widened(range, values) {
  const all = [...range, ...values].filter(Number.isFinite);
  const [low, high] = all.length ? [Math.min(...all), Math.max(...all)] : [0, 1];
  if (high - low <= 1e-9 * Math.abs(high)) return [low - 1, high + 1];
  const step = roundStep(high - low, 8);
  const outward = (end, round) => (range.includes(end) ? end : round(end / step) * step);
  return [outward(low, Math.floor), outward(high, Math.ceil)];
}

export function roundTicks([low, high]) {
  const step = roundStep(high - low, 6);
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step + 1e-9) - first + 1 }, (_, at) => (first + at) * step);
}

/** The constants that limits such as `pressure <= 2950` set on a signal. Other limits have no line to draw. */
export function limitsOf(spec, name) {
  return spec.limits.flatMap((limit) => {
    const sides = limit.split(/[<>]=?/).map((side) => side.trim());
    return sides.filter((_, at) => sides[at - 1] === name || sides[at + 1] === name).map(Number).filter(Number.isFinite);
  });
}

export class Plot {
  constructor(canvas, xRange, yRange, { bottom = 5, inset = 4 } = {}) {
    const [width, height] = [canvas.clientWidth, canvas.clientHeight];
    canvas.width = width * devicePixelRatio;
    canvas.height = height * devicePixelRatio;
    this.pen = canvas.getContext("2d");
    this.pen.scale(devicePixelRatio, devicePixelRatio);
    this.pen.font = `11px ${style.fontFamily}`;
    Object.assign(this, { left: 46, right: width - 8, top: 5, bottom: height - bottom });
    const scale = ([low, high], from, to) => (value) => from + ((value - low) / (high - low)) * (to - from);
    this.x = scale(xRange, this.left, this.right);
    this.y = scale(yRange, this.bottom - inset, this.top + inset);
    this.band(...xRange, COLOURS.plot);
  }

  band(from, to, fill) {
    this.pen.fillStyle = fill;
    this.pen.fillRect(this.x(from), this.top, this.x(to) - this.x(from), this.bottom - this.top);
  }

  text(text, x, y, align, colour = COLOURS.soft) {
    Object.assign(this.pen, { fillStyle: colour, textAlign: align, textBaseline: "middle" });
    this.pen.fillText(text, x, y, LABEL_WIDTH); // squeezed if need be: a label that was cut could lose its sign
  }

  /** Draws the frame and the ticks. Of ticks that would overlap, the first one given stays. */
  frame(yTicks, xTicks = []) {
    Object.assign(this.pen, { strokeStyle: COLOURS.rule, lineWidth: 1 });
    this.pen.strokeRect(this.left - 0.5, this.top - 0.5, this.right - this.left + 1, this.bottom - this.top + 1);
    const taken = [];
    for (const tick of yTicks) {
      if (taken.some((y) => Math.abs(y - this.y(tick)) < 11)) continue;
      taken.push(this.y(tick));
      this.text(number(tick, 6), this.left - 5, this.y(tick), "right");
    }
    for (const tick of xTicks) {
      this.text(number(tick, 6), this.x(tick), this.bottom + 9, this.x(tick) > this.right - 8 ? "right" : "center");
    }
  }

  /** Points are [x, y]. One that lacks a number breaks the line. */
  line(points, { colour = COLOURS.ink, width = 1.5, dash = [] } = {}) {
    const pen = this.pen;
    pen.save();
    pen.beginPath();
    pen.rect(this.left, this.top, this.right - this.left, this.bottom - this.top);
    pen.clip();
    pen.beginPath();
    let joined = false;
    for (const [x, y] of points) {
      const known = Number.isFinite(x) && Number.isFinite(y);
      if (known && !joined) pen.moveTo(this.x(x) - 0.5, this.y(y));
      if (known) pen.lineTo(this.x(x), this.y(y));
      joined = known;
    }
    Object.assign(pen, { strokeStyle: colour, lineWidth: width, lineJoin: "round" });
    pen.setLineDash(dash);
    pen.stroke();
    pen.restore();
  }

  limit(value, [from, to]) {
    this.line([[from, value], [to, value]], { colour: COLOURS.dark, dash: DASHED });
  }
}
