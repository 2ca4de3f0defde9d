// node peer.js NAME load EVENTS   creates the peer's tables and commits the rows (key, payload) of a query
// node peer.js NAME relay QUEUE   publishes (persistent, mandatory, confirmed) until stopped
// The servers come from DATABASE_URL and AMQP_URL. Each peer is tuned for throughput.
const amqp = require('amqplib');
const pg = require('pg');

const [name, verb, argument] = process.argv.slice(2);
const database = { connectionString: process.env.DATABASE_URL };
const POLL_MS = 50;
const sleep = (ms) => new Promise((done) => setTimeout(done, ms));

async function connect() {
  const client = new pg.Client(database);
  await client.connect();
  return client;
}

const peers = {
  // A job queue, with two workers that publish each job.
  'pg-boss': () => {
    const PgBoss = require('pg-boss');
    const boss = new PgBoss(database);
    return {
      async load(sql, events) {
        await boss.start();
        await boss.createQueue('events');
        await sql.query(`INSERT INTO pgboss.job (name, data) SELECT 'events', payload::jsonb FROM (${events}) e`);
      },
      async relay(publish) {
        await boss.start();
        const work = async () => {
          for (;;) {
            const jobs = await boss.fetch('events', { batchSize: 5000, priority: false });
            await Promise.all(jobs.map((job) => publish(job.id, JSON.stringify(job.data))));
            await (jobs.length ? boss.complete('events', jobs.map((job) => job.id)) : sleep(POLL_MS));
          }
        };
        await Promise.all([work(), work()]);
      },
    };
  },

  // A baseline: the relay that teams write themselves, done well. Two workers, so no order per key.
  'skip-locked': () => ({
    load: (sql, events) => sql.query(`
      CREATE TABLE outbox (id bigserial PRIMARY KEY, message_id uuid NOT NULL DEFAULT gen_random_uuid(),
        key text, payload jsonb NOT NULL, created_at timestamptz NOT NULL DEFAULT now(), sent_at timestamptz);
      CREATE INDEX ON outbox (id) WHERE sent_at IS NULL;
      INSERT INTO outbox (key, payload) SELECT key, payload::jsonb FROM (${events}) e`),
    async relay(publish) {
      const work = async () => {
        const sql = await connect();
        for (;;) {
          await sql.query('BEGIN');
          const { rows } = await sql.query(`SELECT id, message_id, payload::text FROM outbox
            WHERE sent_at IS NULL ORDER BY id LIMIT 2000 FOR UPDATE SKIP LOCKED`);
          await Promise.all(rows.map((row) => publish(row.message_id, row.payload)));
          await sql.query('UPDATE outbox SET sent_at = now() WHERE id = ANY($1)', [rows.map((row) => row.id)]);
          await sql.query('COMMIT');
          if (!rows.length) await sleep(POLL_MS);
        }
      };
      await Promise.all([work(), work()]);
    },
  }),

  // A baseline: change-data capture in Debezium's manner. It records no outcome and retries nothing.
  'wal-stream': () => ({
    async load(sql, events) {
      await sql.query(`
        CREATE TABLE outbox (id uuid PRIMARY KEY DEFAULT gen_random_uuid(), key text, payload text NOT NULL);
        CREATE PUBLICATION outbox FOR TABLE outbox`);
      await sql.query("SELECT pg_create_logical_replication_slot('outbox', 'pgoutput')");
      await sql.query(`INSERT INTO outbox (key, payload) ${events}`);
    },
    async relay(publish) {
      const { LogicalReplicationService, PgoutputPlugin } = require('pg-logical-replication');
      const service = new LogicalReplicationService(database, { acknowledge: { auto: false, timeoutSeconds: 10 } });
      service.on('data', (_, change) => {
        if (change.tag === 'insert') publish(change.new.id, change.new.payload);
      });
      await service.subscribe(new PgoutputPlugin({ protoVersion: 1, publicationNames: ['outbox'] }), 'outbox');
    },
  }),
};

async function main() {
  const peer = peers[name]();
  if (verb === 'load') {
    await peer.load(await connect(), argument);
    process.exit(0);
  }
  const connection = await amqp.connect(process.env.AMQP_URL, { noDelay: true });
  const channel = await connection.createConfirmChannel();
  await peer.relay((id, text) => new Promise((done, fail) => {
    const options = { persistent: true, mandatory: true, messageId: String(id), contentType: 'application/json' };
    channel.publish('', argument, Buffer.from(text), options, (error) => (error ? fail(error) : done()));
  }));
}

main().catch((error) => {
  console.error(error);
  process.exit(1);
});
