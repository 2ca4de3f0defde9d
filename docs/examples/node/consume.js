// Write one invoice for each order, however often its event arrives.
import amqp from "amqplib";
import pg from "pg";

const database = new pg.Client();
await database.connect();
const channel = await (await amqp.connect(process.env.AMQP_URL)).createChannel();
// amqplib does not wait for one callback before the next, and these share a connection.
await channel.prefetch(1);

await channel.consume("billing", async (message) => {
  const event = JSON.parse(message.content);
  await database.query("BEGIN");
  const { rows } = await database.query("SELECT inbox.first_time('billing', $1)", [message.properties.messageId]);
  if (rows[0].first_time) await database.query("INSERT INTO invoice VALUES ($1, $2)", [event.order, event.note]);
  await database.query("COMMIT");
  channel.ack(message); // only after the commit
});
