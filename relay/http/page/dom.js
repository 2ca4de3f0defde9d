// Building the page. Strings only ever become text nodes; the content security policy forbids parsing any as HTML.

/** @typedef {Node | string | number | null | undefined | false} Child */
/** @typedef {[title: string, cell: (row: any) => Child, className?: string]} Column */

/** @param {string} id @returns {any} */
export const byId = (id) => document.getElementById(id);

/** @param {string} tag @param {object} properties @param {...Child} children @returns {any} */
export function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.filter((child) => child || child === 0));
  return node;
}

/** @param {string} text */
export const quiet = (text) => element("span", { className: "quiet" }, text);

/** @param {string} level */
export const badge = (level) => element("span", { className: `level ${level}` }, level);

/** @param {string} text @param {string} className */
export function notify(text, className = "") {
  Object.assign(byId("notice"), { textContent: text, hidden: false, className: `banner ${className}` });
}

/** A handler whose failure is shown. @param {(event: Event) => any} work */
export const reporting = (work) => async (event) => {
  event.preventDefault();
  byId("notice").hidden = true;
  try {
    await work(event);
  } catch (error) {
    byId("event").close();
    notify(error.message, "critical");
  }
};

/** @param {string} label @param {() => any} work @param {string} className */
export const button = (label, work, className = "") =>
  element("button", { type: "button", className, onclick: reporting(work) }, label);

/** @param {...Child} children */
export const buttons = (...children) => element("div", { className: "buttons" }, ...children);

/** @param {Column[]} columns @param {any[]} rows @param {string} ifEmpty */
export function table(columns, rows, ifEmpty = "None.") {
  if (rows.length === 0) return quiet(ifEmpty);
  const heads = columns.map(([title, , className = ""]) => element("th", { className }, title));
  const line = (row) =>
    element("tr", {}, ...columns.map(([, cell, className = ""]) => element("td", { className }, cell(row))));
  return element("table", {}, element("thead", {}, element("tr", {}, ...heads)), element("tbody", {}, ...rows.map(line)));
}

/** Leaves alone what looks the same, so that a refresh keeps the selection and the focus.
 * @param {string} id @param {...Node} children */
export function fill(id, ...children) {
  const old = byId(id).childNodes;
  if (old.length !== children.length || children.some((child, i) => !child.isEqualNode(old[i]))) {
    byId(id).replaceChildren(...children);
  }
}

/** @param {number} n */
export const count = (n) => n.toLocaleString("en");

/** @param {number} n */
export const events = (n) => `${count(n)} event${n === 1 ? "" : "s"}`;

/** @param {number} seconds */
export function age(seconds) {
  const [unit, name] = [[86400, "d"], [3600, "h"], [60, "m"]].find(([size]) => seconds >= 2 * size) ?? [1, "s"];
  return `${Math.max(0, Math.floor(seconds / unit))}${name}`;
}

/** Local time. The Swedish format is the ISO one. @param {string | null} iso */
export const time = (iso) => (iso && !Number.isNaN(Date.parse(iso)) ? new Date(iso).toLocaleString("sv") : iso);

/** @param {string} name */
export const exchangeName = (name) => name || quiet("(default)");

/** @type {Column[]} */
export const AUDIT_COLUMNS = [
  ["Time", (action) => time(action.at), "tight"],
  ["Action", (action) => action.action, "tight"],
  ["By", (action) => action.actor],
  ["Role", (action) => action.db_user],
  ["Reason", (action) => action.reason],
];
