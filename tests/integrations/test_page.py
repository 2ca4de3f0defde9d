"""The console in headless Chromium. Screenshots are left in the build directory."""
import os
import shutil

import pytest
from selenium import webdriver
from selenium.common.exceptions import NoSuchElementException, StaleElementReferenceException
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By

from support.program import BUILD
from support.wait import wait_until
from support.web import console

FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
         "--disable-component-update", "--disable-sync", "--disable-dev-shm-usage", "--hide-scrollbars",
         "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--window-size=1360,900"]
MARKUP = "<b id=planted>x</b><img src=x onerror=document.title=1>"


class Page:
    def __init__(self, browser, link):
        self.browser, self.link = browser, link

    def open(self):
        self.browser.get(self.link)

    def text(self, part):
        return self.browser.execute_script("return document.getElementById(arguments[0]).innerText", part)

    def wait_for(self, part, *texts):
        wait_until(lambda: all(text in self.text(part) for text in texts), f"{texts} in {part}")

    def click(self, part, label, row=""):
        within = f"//tr[td='{row}']" if row else ""

        def clicked():
            try:
                self.browser.find_element(By.XPATH, f"//*[@id='{part}']{within}//button[.='{label}']").click()
            except (NoSuchElementException, StaleElementReferenceException):
                return False
            return True
        wait_until(clicked, f"{label} in {part}")

    def type(self, **fields):
        for name, value in fields.items():
            field = self.browser.find_element(By.NAME, name)
            field.clear()
            field.send_keys(value)

    def confirm(self, verb, count, **fields):
        self.wait_for("question", f"{verb} {count}?")
        self.type(**fields)
        self.click("question", verb)

    def search(self, message_id):
        self.type(wanted=message_id)
        self.click("search", "Find")

    def photograph(self, name):
        assert self.browser.save_screenshot(str(BUILD / f"{name}.png"))


@pytest.fixture(scope="module")
def browser():
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in FLAGS + ["--no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(flag)
    with webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options) as browser:
        yield browser


@pytest.fixture
def page(stack, browser):
    stack.relay(retry_delays="10ms", relay_name="relay-a")
    with console(stack.env) as link:
        yield Page(browser, link)
        browser.get("about:blank")
    assert [entry for entry in browser.get_log("browser") if entry["source"] != "network"] == []


def test_it_shows_health_traffic_and_failures(stack, page):
    stack.broker.queue("billing", "orders", "order.*")
    stack.load(12, "'odrer.paid'", "'order-' || n", "'orders'")
    stack.load(3, "'refund.issued'", exchange="'payments'")
    stack.load(5, "'order.shipped'", "'order-' || n", "'orders'")
    stack.wait_for_states(review=15, blocked=5)
    stack.sql("""INSERT INTO outbox.traffic (minute, published, failed, backlog)
                 SELECT date_trunc('minute', now()) - n * interval '1 minute',
                        9000 + 2500 * sin(n / 7.0) + n * 379 % 900,
                        greatest(0, 14 - 3 * n), 20 + n * 7 % 30 + greatest(0, 400 - 90 * abs(n - 31))
                 FROM generate_series(1, 59) n ON CONFLICT DO NOTHING""")
    page.open()
    page.wait_for("summary", "critical", "leader relay-a")
    page.wait_for("totals", "Behind their key\n5", "In review\n15")
    page.wait_for("health", "blocked_keys", "outbox-relay review retry")
    page.wait_for("plots", f"peak {stack.one('SELECT max(published) FROM outbox.traffic'):,}")
    page.wait_for("groups", "unroutable", "no_exchange")
    assert len(page.browser.find_elements(By.CSS_SELECTOR, ".bars div")) == 3 * 60
    page.photograph("console")

    page.click("groups", "12")
    page.click("members", "1")
    page.wait_for("event", "Event 1: review", "1 event of its key", "NO_ROUTE", '"n" : 1')
    page.photograph("console-event")


def test_an_event_is_found_edited_and_retried(stack, page):
    huge = 2**53 + 1
    stack.sql(f"ALTER SEQUENCE outbox.event_id_seq RESTART {huge}")
    sent = stack.enqueue("typo", '{\r\n"amount": 1.10}', headers={"big": huge})
    stack.wait_for_state(sent, "review")
    page.open()
    page.search("absent")
    page.wait_for("notice", "no such event")
    page.search(f" {sent} ")
    page.wait_for("event", f"Event {huge}: review", f'"big": {huge}')

    page.click("event", "Edit")
    page.confirm("Edit", "1 event", headers="{")
    page.wait_for("question", "The headers must be JSON")
    page.confirm("Edit", "1 event", headers="[]")
    page.wait_for("question", "headers must be a JSON object")
    page.photograph("console-edit")
    page.click("question", "Cancel")
    page.click("event", "Edit")
    page.confirm("Edit", "1 event", routing_key="q", reason="a typo")
    page.wait_for("notice", "Edited 1 event.")
    page.search(sent)
    page.wait_for("event", "Before edits")
    page.click("event", "Retry")
    page.confirm("Retry", "1 event")

    (message,) = stack.broker.take("q", 1)
    assert (message.body, message.properties.headers) == (b'{\r\n"amount": 1.10}', {"big": huge})
    logged = [(row["action"], row["reason"]) for row in stack.cli_json("review", "log")]
    assert logged == [("edit", "a typo"), ("retry", None)]
    page.wait_for("log", "a typo", "retry")


def test_a_group_is_acted_on_as_it_was_when_the_operator_was_asked(stack, page):
    sent = stack.load(2500, "'typo'")
    other = stack.enqueue("other")
    stack.wait_for_states(review=2501)
    page.open()
    page.click("groups", "Edit", row="typo")
    page.confirm("Edit", "2,500 events", routing_key="late")
    page.click("groups", "Retry", row="late")
    page.wait_for("question", "Retry 2,500 events?", "unroutable", "routing key 'late'")

    stack.wait_for_state(stack.enqueue("late"), "review")
    stack.cli("review", "discard", sent[0])
    stack.broker.queue("late")
    page.click("question", "Retry")
    page.wait_for("notice", "Retried 2,499 events.", "Skipped 1 event", "not in review")
    assert sorted(stack.received_ids(2499, "late")) == sorted(sent[1:])

    page.click("groups", "Discard", row="other")
    page.confirm("Discard", "1 event")
    page.wait_for("notice", "Discarded 1 event.")
    page.search(other)
    page.click("event", "Restore")
    page.confirm("Restore", "1 event")
    stack.wait_for_states(published=2499, discarded=1, review=2)


def test_markup_in_any_field_is_shown_as_text(stack, page):
    sent = stack.enqueue(MARKUP, f'"</pre></textarea>{MARKUP}"', MARKUP, ordering_key=MARKUP, message_id=MARKUP,
                         headers={MARKUP: MARKUP}, type=MARKUP)
    row = stack.wait_for_state(sent, "review")
    stack.cli("review", "edit", row["id"], "--set-routing-key", MARKUP, "--reason", MARKUP)
    page.open()
    page.click("groups", "1")
    page.click("members", str(row["id"]))
    for part in ("health", "groups", "members", "log", "event"):
        page.wait_for(part, MARKUP)
    page.click("event", "Edit")
    page.wait_for("question", "Edit 1 event?")
    assert page.browser.find_element(By.NAME, "payload").get_property("value") == f'"</pre></textarea>{MARKUP}"'
    assert page.browser.find_elements(By.CSS_SELECTOR, "#planted, img") == []


def test_a_failure_that_comes_after_the_question_was_closed_is_shown(stack, page):
    stack.wait_for_state(stack.enqueue("late"), "review")
    page.open()
    page.click("groups", "Discard")
    stack.connect().execute("SELECT FROM outbox.aside FOR UPDATE")
    page.confirm("Discard", "1 event")
    waiting = wait_until(lambda: stack.one("""SELECT pid FROM pg_stat_activity WHERE datname = current_database()
                                              AND wait_event_type = 'Lock' AND application_name LIKE '%console'"""))
    page.click("question", "Cancel")
    stack.sql("SELECT pg_cancel_backend(%s)", [waiting])
    page.wait_for("notice", "Discarded 0 events.", "canceling statement")


def test_it_says_when_it_is_out_of_date(stack, browser):
    with console(stack.env) as link:
        page = Page(browser, link)
        page.open()
        page.wait_for("health", "no relay is running")
    page.wait_for("outage", "out of date")
