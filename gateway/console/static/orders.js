// What an operator can order. Only taking the agent off needs no confirmation.

import { Refusal, post } from "./gateway.js";
import { byId, write } from "./page.js";

const QUESTIONS = {
  "let-in": {
    title: "Let the agent in?",
    yes: "Let the agent in",
    text: (status) => [
      "The agent's proposals will be executed whenever the shield judges them safe.",
      status.mode === "observe" && "The gateway will take over from the plant's own controls.",
      status.needs_rearming && `It let go because: ${status.needs_rearming}`,
      status.locked_out && `This lifts the lock-out: ${status.locked_out}`,
      status.backup_fault && `This dismisses the finding against the backup: ${status.backup_fault}`,
    ],
    send: (note) => post("mode", { mode: "active", note }),
  },
  accept: {
    title: "Accept the data that are set aside?",
    yes: "Accept",
    text: () => ["Only if the sensors are sound. The shield drops what it knew, and learns the plant anew from these data."],
    send: (note) => post("surprise", { answer: "accept", note }),
  },
  discard: {
    title: "Discard the data that are set aside?",
    yes: "Discard",
    text: () => ["Mend the sensor first. The shield keeps what it knew and learns nothing from these data. The journal keeps them."],
    send: (note) => post("surprise", { answer: "discard", note }),
  },
};

const dialog = byId("confirm");
let status = null;
let asked = null;

const wording = (id) => QUESTIONS[id].text(status).filter(Boolean).join("\n\n");
const failure = (error) =>
  error instanceof Refusal ? error.message : "The gateway did not answer, so the order may not have been carried out.";

/** `latest` is null while the feed is down. Then the agent can still be ordered off, but nothing can be confirmed. */
export function showOrders(latest, operator, admitted = true) {
  status = latest;
  const able = operator && status !== null;
  byId("take-off").disabled = !operator || !admitted;
  byId("let-in").disabled = !able || status.mode === "active" || status.set_aside > 0;
  byId("accept").disabled = byId("discard").disabled = !able || !status.set_aside;
  byId("set-aside").hidden = !status?.set_aside;
  write("set-aside-count", String(status?.set_aside));
  if (!dialog.open) return;
  byId("confirm-yes").disabled = byId(asked).disabled;
  if (status !== null && !byId(asked).disabled && wording(asked) !== byId("confirm-text").textContent) {
    write("confirm-text", wording(asked));
    write("confirm-error", "The situation has changed since you opened this. Read it again.");
  }
}

byId("take-off").addEventListener("click", async () => {
  write("order-error", "");
  await post("console/take-off", {}).catch((error) => write("order-error", `Taking the agent off: ${failure(error)}`));
});

for (const [id, question] of Object.entries(QUESTIONS)) {
  byId(id).addEventListener("click", () => {
    asked = id;
    write("confirm-title", question.title);
    write("confirm-text", wording(id));
    write("confirm-yes", question.yes);
    write("confirm-error", "");
    write("order-error", "");
    byId("confirm-yes").disabled = false;
    byId("note").value = "";
    dialog.showModal();
  });
}

byId("cancel").addEventListener("click", () => dialog.close());

dialog.addEventListener("submit", async (event) => {
  event.preventDefault();
  const note = byId("note").value.trim();
  if (!note) return write("confirm-error", "Write a note for the journal.");
  try {
    await QUESTIONS[asked].send(note);
    dialog.close();
  } catch (error) {
    write("confirm-error", failure(error));
  }
});
