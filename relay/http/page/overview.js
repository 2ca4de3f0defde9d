// What outbox.status() says: totals, plots and health.
import { age, badge, count, element, fill, quiet, table, time } from "./dom.js";

/** @param {any} totals */
function tiles(totals) {
  const about = (n) => (totals.exact || n === 0 ? "" : "~") + count(n);
  return [
    ["Pending", about(totals.pending)],
    ["Lag", age(totals.lag)],
    ["Scheduled", about(totals.scheduled)],
    ["Retrying", about(totals.retrying)],
    ["Behind their key", about(totals.behind_key)],
    ["On hold", about(totals.held)],
    ["In review", about(totals.review)],
  ].map(([name, value]) => element("div", {}, quiet(name), element("strong", {}, value)));
}

/** @param {string} title @param {any[]} minutes @param {string} key @param {string} colour */
function plot(title, minutes, key, colour) {
  const peak = Math.max(...minutes.map((minute) => minute[key] ?? 0));
  const bars = minutes.map(({ minute, [key]: value }) => {
    const bar = element("div", { title: `${time(minute)}: ${value === null ? "no relay led" : count(value)}` });
    // A trickle still shows beside a flood.
    bar.style.height = value ? `${Math.max(2, (100 * value) / peak)}%` : "0";
    return bar;
  });
  return element("figure", {},
    element("figcaption", {}, title, quiet(`peak ${count(peak)}`)),
    element("div", { className: `bars ${colour}`, role: "img", ariaLabel: `${title}, over the last hour` }, ...bars),
    element("div", { className: "axis" }, quiet("an hour ago"), quiet("now")));
}

/** @param {any[]} checks */
function findings(checks) {
  const advice = (check) => element("div", {}, element("div", {}, check.advice), element("code", {}, check.command));
  const worstFirst = ["critical", "warning", "notice"].flatMap((level) => checks.filter((check) => check.level === level));
  return table([
    ["Level", (check) => badge(check.level), "tight"],
    ["Check", (check) => check.check, "tight"],
    ["Finding", (check) => check.detail],
    ["What to do", advice],
  ], worstFirst, `All ${checks.length} checks pass.`);
}

/** @param {any} status */
export function showStatus(status) {
  const relays = status.relays.filter((relay) => relay.role !== "gone").map((relay) => `${relay.role} ${relay.name}`);
  document.title = `${status.level}: ${status.database} - outbox-relay`;
  fill("summary", badge(status.level), quiet(` ${[`database ${status.database}`, ...relays].join(" · ")}`));
  fill("totals", ...tiles(status.totals));
  fill("plots",
    plot("Published a minute", status.minutes, "published", "ok"),
    plot("Failed attempts a minute", status.minutes, "failed_attempts", "critical"),
    plot("Backlog", status.minutes, "backlog", "notice"));
  fill("health", findings(status.health));
}
