// Retry, edit, discard and restore: the question, the batches, and the result.
import { call } from "./api.js";
import { button, buttons, byId, count, element, events, notify } from "./dom.js";

/** @typedef {{name: string, label: string, value: string, rows?: number}} Field */
/** @typedef {{subject: string, chooseIds: () => Promise<any[]> | any[]}} Target */

const BATCH = 1000;
const NOTES_SHOWN = 5;

const WORDS = {
  retry: ["Retry", "Retried", "Each gets a fresh set of attempts, and keeps its place in its key's line."],
  edit: ["Edit", "Edited", "The original is kept, and an edited event stays in review until it is retried."],
  discard: ["Discard", "Discarded", "A discarded event is not published, and frees its key. It can be restored."],
  restore: ["Restore", "Restored", "It goes back into review, and blocks its key again."],
};

/** @param {Field} field */
function inputFor({ name, label, value, rows }) {
  const input = element(rows ? "textarea" : "input", { name, value, spellcheck: false, ...(rows && { rows }) });
  // A browser rewrites line breaks, so only what differs from this counts as a change.
  return { name, input, shown: input.value, label: element("label", {}, label, input) };
}

/** The database refuses it too, but does not say where the mistake is. @param {Record<string, string>} changes */
function checkJson(changes) {
  for (const name of ["headers", "payload"].filter((field) => field in changes)) {
    try {
      JSON.parse(changes[name]);
    } catch (error) {
      throw new Error(`The ${name} must be JSON: ${error.message}`);
    }
  }
}

/** Stops between two batches if the question has been closed. What is done is taken off `job.ids`.
 * @param {string} action @param {any} job @param {object} details @param {HTMLElement} progress */
async function runBatches(action, job, details, progress) {
  while (job.ids.length > 0 && progress.isConnected && byId("question").open) {
    const ids = job.ids.slice(0, BATCH).map(String);
    const skipped = await call(action, { ids, ...details });
    job.ids.splice(0, ids.length);
    job.done += ids.length - skipped.length;
    job.skipped.push(...skipped);
    progress.textContent = `${count(job.done)} done, ${count(job.ids.length)} to go`;
  }
}

/** @param {string} participle @param {any} job */
function report(participle, { ids, done, skipped, failure }) {
  const lines = [
    `${participle} ${events(done)}.`,
    ids.length > 0 && `Stopped with ${count(ids.length)} to go.`,
    failure,
    skipped.length > 0 && `Skipped ${events(skipped.length)}:`,
    ...skipped.slice(0, NOTES_SHOWN).map(({ name, note }) => `${name}: ${note}`),
  ].filter(Boolean);
  notify(lines.join("\n"), lines.length > 1 ? "warning" : "ok");
  byId("event").close();
  document.dispatchEvent(new Event("acted"));
}

/** @param {string} action @param {(number | string)[]} ids @param {string} subject @param {Field[]} fields */
function ask(action, ids, subject, fields) {
  const [verb, participle, meaning] = WORDS[action];
  const dialog = byId("question");
  if (dialog.open) return; // a slow answer to an earlier click
  const job = { ids: [...ids], done: 0, skipped: [], failure: null };
  const inputs = fields.map(inputFor);
  const reason = inputFor({ name: "reason", label: "Reason, for the log", value: "" });
  const progress = element("p", { role: "status" });
  const submit = element("button", { className: action === "discard" ? "danger" : "" }, verb);
  let running = Promise.resolve();

  async function run() {
    const changed = inputs.filter(({ input, shown }) => input.value !== shown);
    const changes = Object.fromEntries(changed.map(({ name, input }) => [name, input.value]));
    submit.disabled = true;
    progress.className = "";
    job.failure = null;
    try {
      checkJson(changes);
      await runBatches(action, job, { changes, reason: reason.input.value || undefined }, progress);
      if (progress.isConnected) dialog.close();
    } catch (error) {
      if (!dialog.open || !progress.isConnected) job.failure = error.message;
      Object.assign(progress, { textContent: error.message, className: "critical" });
      submit.disabled = false;
    }
  }

  const form = element("form", {},
    element("h2", {}, `${verb} ${events(ids.length)}?`), element("p", {}, subject),
    element("p", { className: "quiet" }, meaning),
    ...inputs.map(({ label }) => label), reason.label, progress, buttons(button("Cancel", () => dialog.close()), submit));
  form.onsubmit = (event) => {
    event.preventDefault();
    running = run();
  };
  dialog.onclose = () => running.then(() => (job.failure || job.ids.length < ids.length) && report(participle, job));
  dialog.replaceChildren(form);
  dialog.showModal();
}

/** @param {string} action @param {Target} target @param {Field[]} fields */
export function actionButton(action, { chooseIds, subject }, fields = []) {
  const work = async () => ask(action, await chooseIds(), subject, fields);
  return button(WORDS[action][0], work, action === "discard" ? "danger" : "");
}

/** @param {Target} target @param {any} route @param {Field[]} moreFields */
export function reviewButtons(target, route, moreFields = []) {
  const fields = [
    { name: "exchange", label: "Exchange", value: route.exchange },
    { name: "routing_key", label: "Routing key", value: route.routing_key },
    ...moreFields,
  ];
  return [actionButton("retry", target), actionButton("edit", target, fields), actionButton("discard", target)];
}
