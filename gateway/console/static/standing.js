// Who is in control and why, the mode, the link and the alarms.

import { byId, clock, make, plural, sentence, write } from "./page.js";

const CONTROLLERS = { agent: "Agent", backup: "Backup", plant: "Plant's own controls" };
const MODES = {
  active: "The agent may drive, behind the shield",
  backup: "The agent is off, and the backup drives",
  observe: "The gateway writes nothing",
};
// "low": the backup or the plant's own controls can still be relied on.
const ALARMS = {
  plant_lost: ["high", "Plant lost"],
  blind: ["high", "Readings untrusted"],
  write: ["high", "Command failed"],
  shield: ["high", "Shield or backup failed"],
  supercritical: ["high", "No action is safe"],
  backup_unfit: ["high", "Backup unfit"],
  not_home: ["high", "Not in known_safe"],
  locked_out: ["high", "Agent locked out"],
  journal: ["low", "Journal failing"],
  learner: ["low", "Learner failing"],
  surprise: ["low", "Model surprised"],
  needs_rearming: ["low", "Needs re-arming"],
};

let listed = "";

function tile(id, level, texts) {
  byId(id).className = `tile ${level}`;
  for (const [target, text] of Object.entries(texts)) write(target, text);
}

function listAlarms(alarms) {
  if (JSON.stringify(alarms) === listed) return;
  listed = JSON.stringify(alarms);
  const items = alarms.map(({ level, title, why, since }) =>
    make("li", level, make("b", "", title), make("span", "", why), make("span", "", `since ${clock(since)}`)),
  );
  byId("alarms").replaceChildren(...items);
}

/** `idle`: no step has been taken lately, which is no fault in lockstep. */
export function showStanding(status, doubt, idle) {
  const alarms = status.alarms
    .map((each) => {
      const [level, title] = ALARMS[each.alarm] ?? ["high", each.alarm];
      return { level, title, ...each };
    })
    .sort((a, b) => a.level.localeCompare(b.level) || b.since - a.since);
  const lockstep = status.period === "lockstep";
  const pace = lockstep ? `Lockstep${idle ? ", waiting for a proposal" : ""}` : `A step every ${status.period} s`;
  tile("control-tile", "", { controller: CONTROLLERS[status.controller], why: sentence(status.why) });
  tile("mode-tile", "", {
    mode: sentence(status.mode),
    "mode-detail": status.going_home ? "Going to known_safe before letting go" : MODES[status.mode],
  });
  tile("link-tile", doubt ? "high" : "", {
    link: !status.connected ? "Lost" : doubt ? "No data" : "Good",
    "link-detail": doubt ? "No reading to rely on" : `${pace}. Step ${status.step}`,
  });
  tile("alarm-tile", alarms[0]?.level ?? "", {
    "alarm-count": alarms.length ? plural(alarms.length, "alarm") : "None",
    coverage: status.coverage === null ? "" : `${(100 * status.coverage).toFixed(1)}% of recent outcomes were as predicted`,
  });
  listAlarms(alarms);
}

export function forgetStanding() {
  tile("control-tile", "", { controller: "Unknown", why: "" });
  tile("mode-tile", "", { mode: "Unknown", "mode-detail": "" });
  tile("link-tile", "", { link: "Unknown", "link-detail": "" });
  tile("alarm-tile", "", { "alarm-count": "Unknown", coverage: "" });
  listAlarms([]);
}
