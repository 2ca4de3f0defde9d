"""TLS and passwords on the way to PostgreSQL."""
from urllib.parse import quote, urlencode

import pytest

from support.certificates import Authority
from support.servers import Postgres
from support.stack import Stack
from support.traffic import Traffic

MARK = "hunter2"
PASSWORD = f"{MARK} p@ss/wörd:#?%{MARK}"


@pytest.fixture(scope="module")
def authority(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("certificates"))


@pytest.fixture(scope="module")
def guarded_postgres(authority):
    with Postgres() as server:
        server.ask("CREATE ROLE password_users")
        server.ask("CREATE ROLE certificate_users")
        server.enable_tls(authority.issue("postgres", "127.0.0.1"), authority.ca_file)
        yield server


@pytest.fixture
def stack(guarded_postgres, rabbitmq):
    with Stack(guarded_postgres, rabbitmq) as stack:
        yield stack


def relay_role(stack, group):
    role = stack.new_role()
    stack.as_superuser(f"GRANT {group} TO {role}; ALTER ROLE {role} PASSWORD '{PASSWORD}'")
    stack.sql("SELECT outbox.grant(%s, 'relay')", [role])
    return role


def test_tls_with_a_verified_server_and_a_client_certificate(stack, authority, tmp_path):
    role = relay_role(stack, "certificate_users")
    own = authority.issue(role)

    def url(**changes):
        options = {"sslmode": "verify-full", "sslrootcert": authority.ca_file, "sslcert": own.cert_file,
                   "sslkey": own.key_file, **changes}
        return f"{stack.postgres.url(stack.name, role)}?{urlencode(options)}"

    stranger = authority.issue("stranger")
    for changes, complaint in [
        ({"sslrootcert": Authority(tmp_path, "Another CA").ca_file}, "certificate verify failed"),
        ({"host": "localhost", "hostaddr": "127.0.0.1"}, "does not match host name"),
        ({"sslcert": stranger.cert_file, "sslkey": stranger.key_file}, "certificate authentication failed"),
        ({"sslmode": "disable"}, "rejects connection"),
    ]:
        result = stack.cli("status", env={"OUTBOX_DATABASE_URL": url(**changes)}, expect=None)
        assert result.returncode != 0 and complaint in result.stdout + result.stderr

    stack.relay(database_url=url(), wait_for="listening")
    # Payloads of several TLS records, of which OpenSSL may hold some back from poll().
    with Traffic(stack, pad=40_000) as traffic:
        traffic.wait_for_progress(300)
        traffic.audit(interruptions=0)
    assert stack.as_superuser("SELECT DISTINCT ssl, client_dn FROM pg_stat_ssl JOIN pg_stat_activity USING (pid) "
                              f"WHERE usename = '{role}'") == [(True, f"/CN={role}")]


def test_the_password_file_is_read_anew_for_each_connection(stack, tmp_path):
    role = relay_role(stack, "password_users")
    password_file = tmp_path / "password"
    password_file.write_text(PASSWORD + "\n")
    relay = stack.relay(database_url=stack.postgres.url(stack.name, role), database_password_file=str(password_file))
    with Traffic(stack) as traffic:
        traffic.wait_for_progress()
        stack.as_superuser(f"ALTER ROLE {role} PASSWORD 'rotated-{MARK}'")
        stack.as_superuser(f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = '{role}'")
        assert "password authentication failed" in relay.wait_for("database_error", 2)["reason"]
        password_file.write_text(f"rotated-{MARK}\r\n")
        traffic.wait_for_progress()
        traffic.audit(interruptions=1)
    assert MARK not in relay.log()


def test_no_log_error_or_view_shows_the_password(stack):
    role = relay_role(stack, "password_users")
    address = f"127.0.0.1:{stack.postgres.port}"
    escaped = quote(PASSWORD, safe="")
    good = f"postgresql://{role}:{escaped}@{address}/{stack.name}"
    relay = stack.relay(database_url=good, log_level="debug")
    stack.wait_for_state(stack.enqueue(), "published")

    only_this_server = {"PGHOSTADDR": "127.0.0.1", "PGPORT": str(stack.postgres.port)}  # however a URL is misread
    shown = []
    for url in [
        good,
        f"postgresql://{role}@{address}/{stack.name}?password={escaped}&sslpassword={MARK}",
        f"host=127.0.0.1 port={stack.postgres.port} dbname={stack.name} user={role} password='{PASSWORD}'",
        f"postgresql://{role}:wrong-{MARK}@{address}/{stack.name}",
        f"postgresql://{role}:{escaped}@{address}/missing",
        f"postgresql://{role}:{escaped}@{address}/{stack.name}?unknown=1",
        f"postgresql://{role}:{MARK}@{MARK}@{address}/{stack.name}",
        f"postgresql://{role}:{MARK}/{MARK}@{address}/{stack.name}",
        f"postgresql://{role}:{MARK}/a={MARK}@{address}/{stack.name}",
        f"postgresql://{role}:{MARK}/a?{MARK}=b@{address}/{stack.name}",
        f"postgresql://{role}:{MARK}%zz@{address}/{stack.name}",
        f"postgresql://{role}@{address}/{stack.name}?password=a&{MARK}=b",
        f"postgresql+psycopg://{role}:{MARK}@{address}/{stack.name}",
        f"jdbc:postgresql://{address}/{stack.name}?password={MARK}",
        f"host=127.0.0.1 port={stack.postgres.port} password=two {MARK}",
    ]:
        for command in (["config", "show"], ["doctor", "--json"], ["migrate"]):
            result = stack.cli(*command, env={**only_this_server, "OUTBOX_DATABASE_URL": url}, expect=None)
            shown.append(result.stdout + result.stderr)

    views = stack.sql("SELECT oid::regclass::text FROM pg_class WHERE relnamespace = 'outbox'::regnamespace "
                      "AND relkind IN ('r', 'v')")
    shown += [str(stack.as_superuser(f"SELECT t::text FROM {name} t")) for name, in [*views, ("pg_stat_activity",)]]
    assert [text for text in [*shown, relay.log()] if MARK in text] == []
