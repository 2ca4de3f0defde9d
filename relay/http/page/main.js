// The review table, the search, and keeping the page fresh.
import { reviewButtons } from "./actions.js";
import { call } from "./api.js";
import {
  AUDIT_COLUMNS, age, button, buttons, byId, count, element, events, exchangeName, fill, quiet, reporting, table,
} from "./dom.js";
import { showEvent } from "./event.js";
import { showStatus } from "./overview.js";

const REFRESH_MS = 5000;
const REST_RATIO = 10; // a large review table is asked that much less often
const CLIPPED = 200;

/** The group whose events are listed. @type {object | null} */
let chosen = null;

/** @param {any} row */
const groupOf = ({ source, cause, exchange, routing_key }) => ({ source, cause, exchange, routing_key });

/** @param {any} row @returns {import("./actions.js").Target} */
const targetOf = (row) => ({
  subject: `From ${row.source}, ${row.cause}, for exchange '${row.exchange}' and routing key '${row.routing_key}'`,
  chooseIds: () => call("select", { group: groupOf(row) }),
});

/** @param {string} text */
const clip = (text) => (text.length > CLIPPED ? `${text.slice(0, CLIPPED)}…` : text);

/** @param {number | string} id */
const eventLink = (id) => button(String(id), () => showEvent({ ids: [String(id)] }), "link");

/** @param {any[]} groups */
function showGroups(groups) {
  const choose = async (row) => {
    chosen = groupOf(row);
    await showMembers();
    byId("members").scrollIntoView({ block: "nearest" });
  };
  fill("groups", table([
    ["Events", (row) => button(count(row.events), () => choose(row), "link"), "number"],
    ["Source", (row) => row.source, "tight"],
    ["Cause", (row) => row.cause, "tight"],
    ["Exchange", (row) => exchangeName(row.exchange)],
    ["Routing key", (row) => row.routing_key],
    ["Oldest", (row) => age(row.oldest_age), "number"],
    ["For instance", (row) => clip(row.sample_error)],
    ["", (row) => buttons(...reviewButtons(targetOf(row), row)), "tight"],
  ], groups, "Nothing needs a decision."));
}

async function showMembers() {
  const members = chosen ? await call("list", { group: chosen }) : [];
  byId("members").hidden = members.length === 0;
  fill("members", element("h2", {}, "Events of the group ", quiet(`(the oldest ${events(members.length)})`)), table([
    ["Id", (event) => eventLink(event.id), "number"],
    ["Message id", (event) => event.message_id],
    ["Ordering key", (event) => event.ordering_key],
    ["Attempts", (event) => event.attempts, "number"],
    ["Age", (event) => age(event.age), "number"],
    ["Last error", (event) => clip(event.last_error)],
  ], members));
}

/** @param {any[]} actions */
function showLog(actions) {
  const event = ["Event", (action) => action.event_id !== null && eventLink(action.event_id), "number"];
  fill("log", table([event, ...AUDIT_COLUMNS], actions.reverse()));
}

async function refresh() {
  try {
    showStatus(await call("status"));
    showGroups(await call("groups"));
    await showMembers();
    // A monitor's role may see the rest, but not this.
    await call("log").then(showLog, (error) => fill("log", quiet(error.message)));
    byId("outage").hidden = true;
  } catch (error) {
    Object.assign(byId("outage"), { textContent: `This page is out of date. ${error.message}`, hidden: false });
  }
}

async function keepFresh() {
  const started = performance.now();
  if (!document.hidden) await refresh();
  setTimeout(keepFresh, Math.max(REFRESH_MS, REST_RATIO * (performance.now() - started)));
}

byId("search").onsubmit = reporting((event) => showEvent({ message_id: event.target.wanted.value.trim() }));
byId("notice").onclick = () => (byId("notice").hidden = true);
document.addEventListener("acted", refresh);
document.addEventListener("visibilitychange", () => document.hidden || refresh());
keepFresh();
