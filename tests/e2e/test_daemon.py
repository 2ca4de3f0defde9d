import re
import signal

from support.wait import wait_until

EXIT_CONFIG = 78

BELL_IS_ARMED = """SELECT true FROM pg_locks l JOIN pg_stat_activity a USING (pid)
                   WHERE a.datname = current_database() AND a.application_name = 'outbox-relay bell'
                     AND l.locktype = 'advisory' AND l.mode = 'ExclusiveLock'"""


def test_writers_notify_only_while_the_relay_sleeps(stack):
    heard = []
    listener = stack.connect(autocommit=True)
    listener.add_notify_handler(heard.append)
    listener.execute("LISTEN outbox_relay")
    stack.enqueue()
    listener.execute("SELECT")
    assert heard == []

    stack.relay()
    wait_until(lambda: stack.one(BELL_IS_ARMED) and stack.enqueue() and listener.execute("SELECT") and heard)


def test_the_bell_wakes_a_relay_that_would_poll_only_rarely(stack):
    stack.relay(relay_poll_interval="60s", wait_for="listening")
    for _ in range(30):
        message_id = stack.enqueue()
        assert stack.received_ids(1) == [message_id]


def test_polling_alone_delivers(stack):
    relay = stack.relay(relay_wake="poll")
    for _ in range(3):
        stack.wait_for_state(stack.enqueue(), "published")
    assert not relay.logged("listening") and not stack.one(BELL_IS_ARMED)


def test_a_second_relay_stands_by_and_takes_over(stack):
    first = stack.relay()
    second = stack.relay(wait_for="standing_by")
    stack.wait_for_state(stack.enqueue(), "published")
    first.stop()
    stack.wait_for_state(stack.enqueue(), "published")
    assert stack.sql("SELECT settled_by FROM outbox.history ORDER BY id") == [(first.name,), (second.name,)]


def test_sigterm_settles_what_is_in_flight(stack):
    sent = stack.load(40_000, key="mod(n, 5000)")
    relay = stack.relay()
    wait_until(lambda: stack.broker.depth("q") > 0)
    relay.stop()
    assert stack.broker.depth("q") == stack.states()["published"]
    stack.relay()
    stack.wait_for_states(published=len(sent))
    assert stack.broker.depth("q") == len(sent)


def test_lost_connections_are_made_again(stack):
    relay = stack.relay(wait_for="listening")
    stack.sql("SELECT pg_terminate_backend(pid) FROM pg_stat_activity "
              "WHERE datname = current_database() AND application_name LIKE 'outbox-relay%'")
    stack.wait_for_state(stack.enqueue(), "published")
    relay.wait_for("listening", 2)
    stack.rabbitmq.ctl("close_all_connections", "--vhost", stack.name, "for the test")
    stack.wait_for_state(stack.enqueue(), "published")
    assert stack.sql("SELECT * FROM outbox.attempt") == []


def test_sighup_applies_new_settings_without_duplicates(stack):
    relay = stack.relay('retry = { initial_delay = "1h"; };')
    stack.load(20_000)
    relay.config_file.write_text("retry = { max_attempts = 1; };")
    relay.signal(signal.SIGHUP)
    relay.wait_for("reloaded")
    stack.enqueue("nowhere")
    stack.wait_for_states(published=20_000, review=1)
    assert stack.broker.depth("q") == 20_000


def test_sighup_keeps_the_old_settings_if_the_new_are_bad(stack):
    broker_url = stack.env.pop("OUTBOX_BROKER_URL")
    good = f'broker = {{ url = "{broker_url}"; }};\nretry = {{ max_attempts = 1; }};'
    relay = stack.relay(good)
    changes = [("max_attempts", "max_atempts", ":2: retry.max_atempts"), (":guest@", ":wrong@", "ACCESS_REFUSED"),
               (stack.name, "other", "another vhost")]
    for count, (old, new, complaint) in enumerate(changes, 1):
        relay.config_file.write_text(good.replace(old, new))
        relay.signal(signal.SIGHUP)
        assert complaint in relay.wait_for("reload_refused", count)["reason"]
    stack.enqueue()
    stack.enqueue("nowhere")
    stack.wait_for_states(published=1, review=1)


def test_a_relay_for_another_vhost_refuses_to_start_until_told(stack):
    relay = stack.relay()
    wait_until(lambda: stack.one("SELECT vhost FROM outbox.lease") == stack.name)
    elsewhere = stack.rabbitmq.url("/")
    complaint = stack.cli("run", env={"OUTBOX_BROKER_URL": elsewhere}, expect=EXIT_CONFIG).stderr
    assert stack.name in complaint and "SELECT outbox.forget_vhost()" in complaint
    relay.stop()
    stack.sql("SELECT outbox.forget_vhost()")
    stack.relay(broker_url=elsewhere)


def test_a_mistyped_vhost_is_not_recorded(stack):
    relay = stack.relay(broker_url=stack.rabbitmq.url("mistyped"))
    assert "mistyped" in relay.wait_for("broker_error")["reason"]
    relay.stop()
    stack.relay()
    stack.wait_for_state(stack.enqueue(), "published")


def test_urls_work_as_providers_print_them(stack):
    password = "p@ss/wörd:#?%,"
    stack.rabbitmq.ctl("add_user", stack.name, password)
    stack.permit(stack.name)
    stack.relay(broker_url=stack.rabbitmq.url(stack.name, stack.name, password) + "/?heartbeat=30&retry_delay=5\n",
                database_url=stack.env["OUTBOX_DATABASE_URL"].replace("postgresql:", "postgres:") + "?sslmode=prefer")
    stack.wait_for_state(stack.enqueue(), "published")


def test_an_empty_database_url_means_the_pg_variables(db):
    env = {"OUTBOX_DATABASE_URL": "", "PGHOST": "127.0.0.1", "PGPORT": str(db.postgres.port), "PGUSER": db.name}
    assert "up to date" in db.cli("migrate", env=env).stdout


def test_the_text_log_has_one_safe_line_per_event_and_no_payload(stack):
    relay = stack.relay(log_format="text", retry_max_attempts="1", wait_for=None)
    stack.enqueue("a\nb\x1b[2J\x9b", '"the payload"')
    wait_until(lambda: "sent_to_review" in relay.log())
    for line in relay.log().splitlines():
        assert re.fullmatch(r"\d{4}-\d\d-\d\dT[\d:.]+Z (info |warn ) [a-z_]+( [ -~]*)?", line)
    assert "the payload" not in relay.log()
