// node produce.js ORDER_ID NOTE: place an order, and announce it in the same transaction.
import pg from "pg";

const order = Number(process.argv[2]);
const note = process.argv[3];

// With a Pool, take one client for the whole transaction.
const database = new pg.Client();
await database.connect();
await database.query("BEGIN");
await database.query("INSERT INTO orders VALUES ($1, $2)", [order, note]);
// pg sends an object as JSON. An array needs JSON.stringify, or it would go as an SQL array.
const { rows } = await database.query(
  "SELECT outbox.enqueue('orders', 'order.placed', $1, ordering_key => $2, headers => $3) AS id",
  [{ order, note }, order, { version: 1 }],
);
await database.query("COMMIT");
await database.end();
console.log(rows[0].id);
