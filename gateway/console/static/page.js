// Elements, numbers and times. Text reaches the page only as text nodes, never as markup.

export const byId = (id) => document.getElementById(id);

export function make(tag, className, ...children) {
  const element = document.createElement(tag);
  element.className = className;
  element.append(...children);
  return element;
}

/** Leaves unchanged text alone, so that it can be selected and is not read out again. */
export function write(target, text) {
  const element = typeof target === "string" ? byId(target) : target;
  if (element.textContent !== text) element.textContent = text;
}

export function number(value, digits = 4) {
  if (!Number.isFinite(value)) return "—";
  if (Math.abs(value) >= 1e7 || (value !== 0 && Math.abs(value) < 1e-4)) return value.toExponential(1);
  return String(Math.abs(value) >= 1e4 ? Math.round(value) : Number(value.toPrecision(digits)));
}

/** With as many decimals as the signal's range calls for, so that a reading's digits keep their places. */
export function reading(value, [low, high]) {
  if (!Number.isFinite(value) || Math.abs(value) >= 1e7) return number(value);
  return value.toFixed(Math.min(Math.max(2 - Math.floor(Math.log10(high - low)), 0), 12));
}

const CLOCK = new Intl.DateTimeFormat("en-GB", { timeStyle: "medium" });
export const clock = (seconds) => CLOCK.format(seconds * 1000);

export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const plural = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;
