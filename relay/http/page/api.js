// The calls of relay/http/api.c.

/** A number that JavaScript would round keeps its digits, or in an old browser names no event at all.
 * @type {(key: string, value: any, context: any) => any} */
const exactly = (key, value, context) =>
  Number.isInteger(value) && !Number.isSafeInteger(value) ? (context?.source ?? NaN) : value;

/** @param {string} name @param {object} input @returns {Promise<any>} */
export async function call(name, input = {}) {
  const request = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(input) };
  const response = await fetch(`api/${name}`, request).catch(() => {
    throw new Error("The console does not answer. Is 'outbox-relay console' still running?");
  });
  const text = await response.text();
  if (!response.ok) throw new Error(text.trim());
  return JSON.parse(text, exactly);
}
