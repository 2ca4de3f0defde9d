"""The console's guards and calls. tests/integrations drives its page in a browser."""
import json
from urllib.parse import urlsplit

import pytest

from support.web import console, fetch

JSON = {"Content-Type": "application/json"}


@pytest.fixture
def link(stack):
    stack.relay(retry_max_attempts="1")
    with console(stack.env) as link:
        yield link


def post(link, name, headers=None, **given):
    return fetch(f"{link}api/{name}", json.dumps(given).encode(), {**JSON, **(headers or {})})


def call(link, name, **given):
    answer = post(link, name, **given)
    assert answer.status == 200, answer.text
    return json.loads(answer.text)


def in_review(stack, routing_key="late", **options):
    return str(stack.wait_for_state(stack.enqueue(routing_key, **options), "review")["id"])


def test_every_request_needs_the_token_a_loopback_name_and_the_same_origin(stack, link):
    ids = [in_review(stack)]
    parts = urlsplit(link)
    root = f"http://{parts.netloc}"
    assert parts.hostname == "127.0.0.1"
    with console(stack.env) as other:
        stranger = root + urlsplit(other).path
    for wrong in [f"{root}/", stranger, link[:-2] + "/", link[:-1] + "0/"]:
        assert {fetch(wrong).status, fetch(f"{wrong}main.js").status, post(wrong, "discard", ids=ids).status} == {403}
    for headers in [{"Host": "shop.example"}, {"Host": "localhost.shop.example"}, {"Host": "127.0.0.1:80.shop.example"},
                    {"Origin": "http://shop.example"}, {"Origin": "null"}, {"Origin": "http://127.0.0.1:1"},
                    {"Sec-Fetch-Site": "cross-site"}, {"Sec-Fetch-Site": "same-site"}]:
        assert fetch(link, headers=headers).status == post(link, "discard", headers, ids=ids).status == 403, headers
    assert fetch(f"{link}api/discard").status == post(link, "discard", {"Content-Type": "text/plain"}).status == 405
    assert stack.states() == {"review": 1}

    assert "default-src 'none'" in fetch(link).headers["Content-Security-Policy"]
    tunnelled = {"Host": "localhost:8080", "Origin": "http://localhost:8080", "Sec-Fetch-Site": "same-origin"}
    assert post(link, "discard", tunnelled, ids=ids).status == 200
    assert stack.states() == {"discarded": 1}


def test_a_request_has_a_limit_and_the_largest_payload_is_within_it(stack, link):
    assert "the limit" in fetch(f"{link}api/edit", b"", {**JSON, "Content-Length": str(2**40)}).text
    with pytest.raises(ConnectionError):
        fetch(f"{link}api/edit", (b" " * 2**20 for _ in range(64)), JSON)

    largest = '"' + "\\\\" * (2**23 - 1) + '"'
    assert call(link, "edit", ids=[in_review(stack)], changes={"payload": largest}) == []
    assert stack.one("SELECT size FROM outbox.review") == 2**24


def test_a_bad_request_is_explained_and_changes_nothing(stack, link):
    ids = [in_review(stack)]
    for name, given, complaint in [
        ("discard", {}, "needs ids"), ("discard", {"ids": []}, "needs ids"), ("discard", {"ids": [1]}, "as a string"),
        ("discard", {"ids": ["9" * 20]}, "numbers"), ("discard", {"ids": ids * 1001}, "at most 1000"),
        ("select", {"group": {"cuase": "x"}}, "cuase"), ("discard", {"ids": ids, "reason": "a\0b"}, "not JSON"),
        ("edit", {"ids": ids, "changes": {"payload": "{"}}, "json"), ("edit", {"ids": ids}, "changes nothing"),
    ]:
        answer = post(link, name, **given)
        assert answer.status == 400 and complaint in answer.text
    assert fetch(f"{link}api/status", b"[" * 100000, JSON).status == 400
    assert stack.states() == {"review": 1} and stack.sql("SELECT FROM outbox.audit") == []


def test_a_group_is_its_exact_routing_key_and_no_pattern(stack, link):
    literal, _ = in_review(stack, "order.*"), in_review(stack, "order.paid")
    assert call(link, "select", group={"routing_key": "order.*"}) == [int(literal)]


def test_actions_are_logged_and_the_slower_operator_is_told(stack, link):
    ids = [in_review(stack)]
    assert call(link, "discard", ids=ids, reason="a test") == []
    (skipped,) = call(link, "retry", ids=ids)
    (action,) = stack.cli_json("review", "log")
    assert (action["action"], action["reason"], action["db_user"]) == ("discard", "a test", stack.name)
    assert action["actor"].endswith("(console)") and action["actor"] in skipped["note"]


def test_it_has_only_the_rights_of_its_role(stack, link):
    ids, role = [in_review(stack)], stack.new_role()
    stack.sql("SELECT outbox.grant(%s, 'monitor')", [role])
    with console({"OUTBOX_DATABASE_URL": stack.postgres.url(stack.name, role)}) as monitor:
        assert call(monitor, "status")["totals"]["review"] == call(monitor, "groups")[0]["events"] == 1
        assert post(monitor, "show", ids=ids).status == post(monitor, "discard", ids=ids).status == 403


def test_it_reconnects_after_an_outage(stack, link):
    stack.sql("SELECT pg_terminate_backend(pid, 30000) FROM pg_stat_activity WHERE application_name LIKE '%console' "
              "AND datname = current_database()")
    assert post(link, "status").status == 503
    assert call(link, "status")["database"] == stack.name
