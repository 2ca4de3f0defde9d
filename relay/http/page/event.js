// One event in full, wherever it is.
import { actionButton, reviewButtons } from "./actions.js";
import { call } from "./api.js";
import { AUDIT_COLUMNS, button, buttons, byId, count, element, events, exchangeName, quiet, table, time } from "./dom.js";

const PAYLOAD_SHOWN = 65536;

/** @param {any} event */
function properties(event) {
  const rows = [
    ["Message id", event.message_id],
    ["Exchange", exchangeName(event.exchange)],
    ["Routing key", event.routing_key],
    ["Ordering key", event.ordering_key],
    ["Enqueued", time(event.enqueued_at)],
    ["Deliver at", time(event.deliver_at)],
    ["Expires", time(event.expires_at)],
    ["Next attempt", time(event.next_attempt_at)],
    ["Settled", time(event.settled_at)],
    ["Priority", event.priority],
    ["Type", event.type],
    ["Content type", event.content_type],
    ["Content encoding", event.content_encoding],
    ["Correlation id", event.correlation_id],
    ["Reply to", event.reply_to],
    ["Headers", event.headers && element("code", {}, event.headers_text)],
    ["Blocks", event.blocks.events > 0 ? `${events(event.blocks.events)} of its key` : null],
  ].filter(([, value]) => value !== null);
  return element("dl", {}, ...rows.flatMap(([name, value]) => [element("dt", {}, name), element("dd", {}, value)]));
}

/** @param {any} event @returns {import("./actions.js").Field} */
function payloadOf(event) {
  return event.payload_base64 === null
    ? { name: "payload", label: "Payload", value: event.payload, rows: 12 }
    : { name: "payload_base64", label: "Payload, in base64", value: event.payload_base64, rows: 12 };
}

/** @param {string | null} text */
function excerpt(text) {
  if (text === null) return quiet("Erased.");
  const rest = text.length - PAYLOAD_SHOWN;
  return element("div", {}, element("pre", {}, text.slice(0, PAYLOAD_SHOWN)),
    rest > 0 && quiet(`and ${count(rest)} characters more; 'review show --json' has them all`));
}

/** @param {string} title @param {import("./dom.js").Column[]} columns @param {any[]} rows */
const part = (title, columns, rows) => rows.length > 0 && element("div", {}, element("h3", {}, title), table(columns, rows));

/** @param {any} event */
function actionsOn(event) {
  const target = { subject: `Event ${event.id}, with message id ${event.message_id}`, chooseIds: () => [event.id] };
  const headers = { name: "headers", label: "Headers", value: event.headers_text, rows: 3 };
  if (event.state === "review") return reviewButtons(target, event, [headers, payloadOf(event)]);
  return event.state === "discarded" ? [actionButton("restore", target)] : [];
}

/** @param {any} event */
function article(event) {
  const payload = payloadOf(event);
  return element("article", {},
    element("div", { className: "title" }, element("h2", {}, `Event ${event.id}: ${event.state}`),
      buttons(...actionsOn(event), Object.assign(button("Close", () => byId("event").close()), { autofocus: true }))),
    properties(event),
    element("h3", {}, payload.label), excerpt(payload.value),
    part("Failed attempts", [
      ["Time", (failure) => time(failure.at), "tight"],
      ["Relay", (failure) => failure.relay],
      ["Cause", (failure) => failure.cause, "tight"],
      ["Reason", (failure) => failure.reason],
    ], event.failures),
    part("Before edits", [
      ["Until", (original) => time(original.edited_at), "tight"],
      ["Exchange", (original) => exchangeName(original.exchange)],
      ["Routing key", (original) => original.routing_key],
      ["Payload", (original) => excerpt(payloadOf(original).value)],
    ], event.originals),
    part("Actions", AUDIT_COLUMNS, event.actions));
}

/** @param {{ids?: string[], message_id?: string}} wanted */
export async function showEvent(wanted) {
  const found = await call("show", wanted);
  if (found.length === 0) {
    throw new Error("There is no such event. Its transaction did not commit, or history.keep has passed.");
  }
  byId("event").replaceChildren(...found.map(article));
  byId("event").showModal();
}
