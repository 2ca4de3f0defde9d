"""pg_dump and psql, used on a test's database as people use them."""
from support.stack import Database

OUR_SCHEMAS = ("--schema=outbox", "--schema=inbox")


def dump(db: Database, *options: str) -> str:
    script = db.postgres.client("pg_dump", *options, db.postgres.url(db.name))
    # These lines hold a key that is new in each dump.
    return "".join(line for line in script.splitlines(True) if not line.startswith(("\\restrict", "\\unrestrict")))


def load(db: Database, script: str, stop_on_error: bool = True) -> None:
    """As the database's owner."""
    db.postgres.client("psql", "--no-psqlrc", f"--set=ON_ERROR_STOP={int(stop_on_error)}",
                       db.postgres.url(db.name, db.name), stdin=script)


def drop_schemas(db: Database) -> None:
    db.sql("DROP SCHEMA outbox, inbox CASCADE")


def dump_and_restore(db: Database, *options: str) -> None:
    """Put a restored copy in the place of both schemas."""
    script = dump(db, *OUR_SCHEMAS, *options)
    drop_schemas(db)
    load(db, script)


def definitions(db: Database, *options: str) -> set[str]:
    """The statements that make both schemas, in a form that is the same for two databases with the same schemas."""
    script = dump(db, *OUR_SCHEMAS, "--schema-only", "--no-owner", *options).replace("\r", "")
    return {part.strip() for paragraph in script.split("\n\n")
            for part in (paragraph.splitlines() if paragraph.lstrip().startswith(("GRANT", "REVOKE")) else [paragraph])
            if not part.lstrip().startswith("--")}


def holds(db: Database, text: str) -> bool:
    """Whether any row of any table has this text, as such or as bytes."""
    data = dump(db, "--data-only")
    return text in data or text.encode().hex() in data
