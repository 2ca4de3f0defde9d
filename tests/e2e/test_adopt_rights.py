"""Nobody borrows a role through an adopted table, and a monitor is told of an adoption that is unsafe or broken."""
import shlex
import subprocess

import psycopg
import pytest

from support.program import BASE_ENV, RELEASED
from support.servers import Postgres
from support.stack import Database
from support.wait import wait_until

EXIT_BAD_INPUT, EXIT_DENIED = 65, 77
TABLE = "CREATE TABLE app.t (id serial PRIMARY KEY, topic text, body text, sent boolean)"
ADOPT = ["adopt", "app.t", "--to", "x", "routing_key=topic", "payload=body", "message_id=id", "--unsent", "true"]
THEN = ["--then", "sent = true"]
INSERT = "INSERT INTO app.t DEFAULT VALUES"
# Code that tells as whom it runs, by failing.
TELLTALE = "LANGUAGE plpgsql AS $$ BEGIN RAISE 'ran as %', current_user; END $$"


class Role:
    def __init__(self, db, profile=None):
        self.name = db.new_role()
        self.env = {"OUTBOX_DATABASE_URL": db.postgres.url(db.name, self.name)}
        self.sql = db.connect(autocommit=True, user=self.name).execute
        db.sql(f"CREATE SCHEMA IF NOT EXISTS app; GRANT ALL ON SCHEMA app TO {self.name}")
        if profile:
            db.sql("SELECT outbox.grant(%s, %s)", [self.name, profile])

    def __str__(self):
        return self.name


@pytest.fixture
def owner(db):
    role = Role(db, "application")
    role.sql(TABLE)
    return role


def count(db):
    return db.one("SELECT count(*) FROM outbox.event")


def finding(db):
    """The level, detail and command, as a monitor reads them."""
    return Role(db, "monitor").sql("""SELECT level, detail, command FROM outbox.health
                                      WHERE "check" = 'adopted' AND level <> 'ok'""").fetchone()


def mend(db, level, complaint):
    found, detail, command = finding(db)
    assert (found, complaint in detail) == (level, True), detail
    db.as_superuser(shlex.split(command)[2])


def test_only_the_owner_adopts_so_its_code_never_runs_as_an_administrator(db, owner):
    owner.sql(f"""{INSERT}; CREATE FUNCTION app.tell() RETURNS trigger {TELLTALE};
                  CREATE TRIGGER tell BEFORE UPDATE ON app.t FOR EACH ROW EXECUTE FUNCTION app.tell()""")
    administrator = {"OUTBOX_DATABASE_URL": db.postgres.url(db.name)}
    assert f"only its owner, {owner}," in db.cli(*ADOPT, *THEN, env=administrator, expect=EXIT_DENIED).stderr
    with pytest.raises(psycopg.errors.InsufficientPrivilege, match="only its owner"):
        db.as_superuser(db.cli(*ADOPT, *THEN, "--print", env=owner.env).stdout)

    db.cli(*ADOPT[:-1], "false", *THEN, env={**administrator, "PGOPTIONS": f"-c role={owner}"})
    with pytest.raises(psycopg.errors.RaiseException, match=f"ran as {owner}"):
        owner.sql(INSERT)


def test_a_new_owner_does_not_get_the_old_ones_rights(db, owner):
    db.cli(*ADOPT, env=owner.env)
    heir = Role(db)
    db.as_superuser(f"ALTER TABLE app.t OWNER TO {heir}")
    heir.sql(f"""CREATE TYPE app.topic AS ENUM ('a'); CREATE FUNCTION app.tell(app.topic) RETURNS text {TELLTALE};
                 CREATE CAST (app.topic AS text) WITH FUNCTION app.tell;
                 ALTER TABLE app.t ALTER topic TYPE app.topic USING NULL""")
    with pytest.raises(psycopg.errors.InsufficientPrivilege, match=f"ALTER FUNCTION app.t_to_outbox.. OWNER TO {heir}"):
        heir.sql(INSERT)
    mend(db, "critical", f"its trigger runs as {owner}")
    with pytest.raises(psycopg.errors.RaiseException, match=f"ran as {heir}"):
        heir.sql(INSERT)
    assert finding(db) is None


def test_an_old_snapshot_neither_hides_a_new_owner_nor_fails_an_honest_insert(db, owner):
    db.cli(*ADOPT, env=owner.env)
    heir = Role(db)
    owner.sql(f"GRANT INSERT ON app.t TO {heir}; GRANT USAGE ON app.t_id_seq TO {heir}")
    heir.sql("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
    owner.sql(f"GRANT SELECT ON app.t TO {heir}")
    heir.sql(f"{INSERT}; COMMIT; BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
    db.as_superuser(f"ALTER TABLE app.t OWNER TO {heir}")
    with pytest.raises(psycopg.errors.InsufficientPrivilege, match=f"now belongs to {heir}"):
        heir.sql(INSERT)


def test_the_owner_of_a_columns_type_gets_no_cast_run(db, owner):
    Role(db).sql(f"""CREATE TYPE app.kind AS ENUM ('a');
        CREATE FUNCTION app.text(app.kind) RETURNS text {TELLTALE};
        CREATE FUNCTION app.json(app.kind) RETURNS json {TELLTALE};
        CREATE CAST (app.kind AS text) WITH FUNCTION app.text; CREATE CAST (app.kind AS json) WITH FUNCTION app.json""")
    owner.sql("ALTER TABLE app.t ALTER topic TYPE app.kind USING NULL, ALTER body TYPE app.kind USING NULL")
    db.cli(*ADOPT, env=owner.env)
    owner.sql("INSERT INTO app.t (topic, body) VALUES ('a', 'a')")
    assert db.sql("SELECT routing_key, payload_bytes FROM outbox.event") == [("a", b"a")]


def test_then_is_refused_or_reported_while_others_may_add_triggers(db, owner):
    writer = Role(db)
    owner.sql(f"GRANT ALL ON app.t TO {writer}")
    assert f"REVOKE TRIGGER ON app.t FROM {writer}" in db.cli(*ADOPT, *THEN, env=owner.env,
                                                              expect=EXIT_BAD_INPUT).stderr
    db.cli(*ADOPT, env=owner.env)
    assert finding(db) is None

    owner.sql(f"REVOKE TRIGGER ON app.t FROM {writer}")
    db.cli(*ADOPT, *THEN, env=owner.env)
    owner.sql("GRANT TRIGGER ON app.t TO PUBLIC")
    mend(db, "warning", f"PUBLIC can run code as {owner}")
    assert finding(db) is None


def test_forced_row_security_hides_no_unsent_row_and_stays_in_force(db, owner):
    owner.sql(f"""{INSERT}; ALTER TABLE app.t ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
                  CREATE POLICY tenant ON app.t USING (topic = current_setting('app.tenant'))""")
    assert "could hide a row" in db.cli(*ADOPT, *THEN, env=owner.env, expect=EXIT_BAD_INPUT).stderr
    db.cli(*ADOPT, env=owner.env)
    owner.sql("SET app.tenant = 'a'; INSERT INTO app.t (topic) VALUES ('a')")
    assert count(db) == 2 and owner.sql("SELECT id FROM app.t").fetchall() == [(2,)]


def test_a_restore_without_rights_publishes_no_row_again_and_lends_nothing(db, owner):
    owner.sql(f"DROP TABLE app.t; {TABLE} PARTITION BY RANGE (id); CREATE TABLE app.part PARTITION OF app.t DEFAULT")
    db.cli(*ADOPT, env=owner.env)
    owner.sql(INSERT)
    dump = db.postgres.client("pg_dump", "--no-owner", "--no-acl", db.postgres.url(db.name))
    with Database(db.postgres) as copy:
        db.postgres.client("psql", "-v", "ON_ERROR_STOP=1", copy.env["OUTBOX_DATABASE_URL"], stdin=dump)
        copy.cli("migrate")
        stranger = Role(copy)
        stranger.sql("""CREATE TEMP TABLE own (id integer, topic text, body text);
                        CREATE TRIGGER own AFTER INSERT ON own FOR EACH ROW EXECUTE FUNCTION app.t_to_outbox()""")
        with pytest.raises(psycopg.errors.InsufficientPrivilege, match="was made for app.t"):
            stranger.sql("INSERT INTO own VALUES (9)")
        copy.sql(INSERT)
        assert count(copy) == 2 and finding(copy) is None


def test_a_replica_session_publishes_only_when_the_trigger_is_told_to_fire_always(db, owner):
    db.cli(*ADOPT, env=owner.env)
    load = f"SET session_replication_role = replica; {INSERT}"
    db.as_superuser(load)
    assert count(db) == 0 and finding(db) is None

    db.as_superuser(f"ALTER ROLE {owner} SET session_replication_role = replica")
    mend(db, "warning", f"rows that {owner} inserts into app.t are not published")
    db.cli(*ADOPT, *THEN, env=owner.env)
    db.as_superuser(load)
    assert count(db) == 1 and finding(db) is None


def test_a_subscriber_does_not_publish_again_unless_told_to_and_that_is_reported():
    with Postgres({"wal_level": "logical"}) as postgres, Database(postgres) as origin, Database(postgres) as db:
        for each in (origin, db):
            each.sql(f"CREATE SCHEMA app; {TABLE} PARTITION BY RANGE (id)")
            each.sql("CREATE TABLE app.part PARTITION OF app.t DEFAULT")
        db.cli("migrate")
        db.cli(*ADOPT)
        origin.sql(f"{INSERT}; CREATE PUBLICATION p FOR TABLE app.t")
        origin.as_superuser("SELECT pg_create_logical_replication_slot('s', 'pgoutput')")
        db.as_superuser(f"CREATE SUBSCRIPTION s CONNECTION '{postgres.url(origin.name)}' PUBLICATION p "
                        "WITH (create_slot = false)")
        try:
            wait_until(lambda: db.one("SELECT srsubstate = 'r' FROM pg_subscription_rel"))
            origin.sql(f"{INSERT}; UPDATE app.t SET sent = true")
            wait_until(lambda: db.one("SELECT count(sent) FROM app.t") == 2)
            assert count(db) == 0 and finding(db) is None
            db.sql("ALTER TABLE app.t ENABLE ALWAYS TRIGGER outbox_relay")
            mend(db, "warning", "are published again")
        finally:
            db.as_superuser("DROP SUBSCRIPTION s")


@pytest.mark.parametrize("change, level, complaint", [
    ("ALTER TABLE app.t RENAME topic TO subject", "critical", "no column topic"),
    ("ALTER TABLE app.t DROP sent", "critical", "no column sent"),
    ("ALTER TABLE app.t RENAME TO u", "critical", "app.u fail: it has been renamed"),
    ("ALTER TABLE app.t DISABLE TRIGGER ALL", "critical", "disabled"),
    ("SELECT outbox.revoke('{owner}')", "critical", "may not enqueue"),
    ("CREATE TABLE app.child () INHERITS (app.t)", "warning", "app.child are not published"),
])
def test_a_broken_adoption_is_reported(db, owner, change, level, complaint):
    db.cli(*ADOPT, *THEN, env=owner.env)
    assert finding(db) is None
    db.as_superuser(change.format(owner=owner))
    found, detail, _ = finding(db)
    assert (found, complaint in detail) == (level, True), detail


def test_a_table_adopted_by_the_first_release_keeps_working_and_is_mended_step_by_step(empty_db):
    db = empty_db
    subprocess.run([RELEASED, "migrate"], env={**BASE_ENV, **db.env}, check=True)
    owner = Role(db)
    owner.sql(TABLE)
    subprocess.run([RELEASED, *ADOPT, *THEN], check=True,
                   env={**BASE_ENV, "OUTBOX_DATABASE_URL": db.postgres.url(db.name)})
    db.cli("migrate")
    owner.sql("INSERT INTO app.t (body) VALUES ('[1]'), ('text')")

    mend(db, "critical", f"the owner of app.t, {owner}, can run code as postgres")
    owner.sql(INSERT)
    owner.sql("GRANT EXECUTE ON FUNCTION app.t_to_outbox TO PUBLIC")  # as after a restore with --no-acl
    mend(db, "critical", f"PUBLIC can run code as {owner}")
    assert finding(db)[:2] == ("notice", "app.t has the trigger of release 0.1.0")
    db.cli(*ADOPT, *THEN, env=owner.env)
    owner.sql(INSERT)
    assert count(db) == 4 and finding(db) is None
