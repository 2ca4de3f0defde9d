import contextlib
import json
import math
import re
from urllib.parse import urlencode

from support.ports import LOOPBACK, free_port
from support.program import ROOT
from support.wait import wait_until
from support.web import fetch

RULES = ROOT / "deploy" / "monitoring" / "alerts.yml"
DASHBOARD = ROOT / "deploy" / "monitoring" / "dashboard.json"
RULE_TESTS = ROOT / "tests" / "integrations" / "alerts_test.yml"


def test_each_alert_fires_when_it_should_and_not_otherwise(stack):
    assert "SUCCESS" in stack.workspace.run(["promtool", "test", "rules", RULE_TESTS])
    tested = set(re.findall(r"alertname: (\w+)", RULE_TESTS.read_text()))
    assert set(re.findall(r"alert: (\w+)", RULES.read_text())) == tested


def test_the_dashboard_the_rules_and_the_manual_fit_what_prometheus_scrapes(stack):
    prometheus, *relays = (f"{LOOPBACK}:{free_port()}" for _ in range(3))
    stack.enqueue("nowhere")
    stack.relay(http_listen=relays[0], retry_max_attempts="1")
    stack.relay(http_listen=relays[1], wait_for="standing_by")
    (stack.workspace.directory / "prometheus.yml").write_text(json.dumps({
        "global": {"scrape_interval": "500ms", "evaluation_interval": "500ms"}, "rule_files": [str(RULES)],
        "scrape_configs": [{"job_name": "shop", "static_configs": [{"targets": relays}]}]}))
    stack.workspace.spawn(["prometheus", "--config.file=prometheus.yml", "--storage.tsdb.path=data",
                           f"--web.listen-address={prometheus}"], "prometheus.log")

    def values(query):
        stack.enqueue()
        query = query.replace("$job", "shop").replace("$__rate_interval", "1m")
        with contextlib.suppress(ConnectionError):
            answer = fetch(f"http://{prometheus}/api/v1/query?{urlencode({'query': query})}")
            assert answer.status in (200, 503), answer.text
            rows = json.loads(answer.text)["data"]["result"] if answer.status == 200 else []
            return [value for row in rows if math.isfinite(value := float(row["value"][1]))]

    wait_until(lambda: values("count(outbox_review_events == 1)") == [2], "both relays to be scraped")
    wait_until(lambda: values('ALERTS{alertname="OutboxEventsInReview", alertstate="firing"}'), "the alert")
    shown = {panel["title"]: [wait_until(lambda: values(target["expr"]), target["expr"]) for target in panel["targets"]]
             for panel in json.loads(DASHBOARD.read_text())["panels"]}
    assert (shown["Leaders"], shown["Relays that reach both servers"], shown["In review"]) == ([[1]], [[2]], [[1]])

    exposed = fetch(f"http://{relays[0]}/metrics").text
    stack.workspace.run(["promtool", "check", "metrics"], stdin=exposed)
    names = set(re.findall(r"# TYPE (\w+)", exposed))
    assert set(re.findall(r"outbox_\w+", RULES.read_text())) <= names
    assert set(re.findall(r"^\| `(outbox_\w+)", (ROOT / "docs" / "monitoring.md").read_text(), re.M)) == names
