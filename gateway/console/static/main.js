// Signs in, follows the feed, and says so when it stops.

import { get, signIn, signOut, signedIn } from "./gateway.js";
import { fetchMap, layOutMap, showMap } from "./map.js";
import { showOrders } from "./orders.js";
import { byId, clock, write } from "./page.js";
import { forgetStanding, showStanding } from "./standing.js";
import { layOutTrends, showTrends } from "./trends.js";
import { addVetoes, layOutVetoes, showVetoes } from "./vetoes.js";

const FEED_MS = 250;
const MAP_MS = 1000;
const DEAD_MS = 2500; // without a frame
const IDLE_MS = 1500; // without a step
const KEPT_STEPS = 1000;

let spec = null;
let columns = [];
let history = [];
let frame = null;
let asked = Date.now(); // for the latest frame that was drawn, which is no older than that
let stepped = 0;

function take(next) {
  if (next.spec) {
    ({ spec, columns } = next);
    history = [];
    for (const layOut of [layOutTrends, layOutMap, layOutVetoes]) layOut(spec);
    fetchMap();
    write("plant", spec.name);
    byId("standing").hidden = byId("panels").hidden = byId("sign-out").hidden = false;
  }
  const rows = next.steps.map((values) => Object.fromEntries(columns.map((column, at) => [column, values[at]])));
  history = [...history, ...rows].slice(-KEPT_STEPS);
  if (rows.length) stepped = Date.now();
  addVetoes(next.vetoes, next.cursor.vetoes);
  frame = next;
}

function warn(title, why) {
  byId("dead").hidden = !title;
  document.body.classList.toggle("stale", Boolean(title));
  write("dead-title", title && `▲ ${title}`);
  write("dead-why", why);
  const alarm = title || (frame.status.alarms.length ? "ALARM" : "");
  document.title = [alarm && `▲ ${alarm}`, spec?.name, "Safety gateway"].filter(Boolean).join(" · ");
}

function showPlots(state) {
  showTrends(history, state);
  showMap(history, state, showVetoes());
}

function showFrame() {
  const { status, doubt, caller, admitted } = frame;
  warn(doubt ? "NO LIVE READINGS" : "", doubt ?? "");
  write("pulse", `${doubt ? "Gateway answers" : "● Live"} ${clock(status.time)}`);
  write("caller", caller.operator ? `Signed in as ${caller.name}` : "View only: this is the agent's token");
  showStanding(status, doubt, Date.now() - stepped > IDLE_MS);
  showOrders(status, caller.operator, admitted);
  showPlots(doubt ? null : spec.signals.map(({ name }) => status.state[name]));
}

// By the wall clock, which unlike the page's own goes on while the machine sleeps. If it is set back, that counts too.
const tooOld = (moment) => Math.abs(Date.now() - moment) > DEAD_MS;

function checkFeed() {
  if (!signedIn() || !tooOld(asked)) return;
  const since = frame ? ` since ${clock(frame.status.time)}` : "";
  warn("FEED STOPPED", `Nothing from the gateway${since}. This page cannot tell what the plant is doing. Still trying.`);
  write("pulse", "Not live");
  if (!frame) return;
  forgetStanding();
  showOrders(null, frame.caller.operator);
  showPlots(null);
}

async function follow() {
  const began = Date.now();
  try {
    take(await get("console/feed", frame?.cursor ?? {}));
    if (tooOld(began)) return;
    showFrame();
    asked = began;
  } catch (error) {
    if (error.code === "unauthorised") leave("The token is wrong, or has been revoked.");
    else console.warn(error);
  }
}

async function repeat(work, pause) {
  await work();
  setTimeout(repeat, pause, work, pause);
}

/** Reloads, so that nothing of the plant stays in the page. */
function leave(why) {
  signOut();
  sessionStorage.setItem("farewell", why);
  location.reload();
}

function enter(token) {
  if (!/^[\x20-\x7e]+$/.test(token)) return leave("That is not a token.");
  signIn(token);
  location.reload();
}

/** The demo's link brings its token in the fragment, which browsers never send. */
function enterByLink() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (token === null) return false;
  window.history.replaceState(null, "", location.pathname);
  enter(token);
  return true;
}

function start() {
  byId("sign-in").hidden = signedIn();
  write("sign-in-error", sessionStorage.getItem("farewell") ?? "");
  sessionStorage.removeItem("farewell");
  if (!signedIn()) return byId("token").focus();
  setInterval(checkFeed, FEED_MS);
  document.addEventListener("visibilitychange", checkFeed);
  repeat(follow, FEED_MS);
  repeat(() => spec && !document.hidden && fetchMap(), MAP_MS);
}

byId("sign-in").addEventListener("submit", (event) => {
  event.preventDefault();
  enter(byId("token").value.trim());
});
byId("sign-out").addEventListener("click", () => leave(""));
addEventListener("hashchange", enterByLink);
if (!enterByLink()) start();
