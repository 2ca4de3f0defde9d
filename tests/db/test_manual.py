import re

from support.program import ROOT


def test_the_manual_cites_only_tests_that_exist():
    defined = {name for path in ROOT.glob("tests/*/test_*.py")
               for name in re.findall(r"def (test_\w+)", path.read_text())}
    cited = set(re.findall(r"`(test_\w+)`", (ROOT / "docs" / "guarantees.md").read_text()))
    assert cited and cited <= defined


def test_the_manual_links_only_to_files_that_exist():
    pages = [ROOT / "README.md", *ROOT.glob("docs/**/*.md")]
    links = [page.parent / target for page in pages for target in re.findall(r"\]\(([^):#]+)[)#]", page.read_text())]
    assert links and [link for link in links if not link.exists()] == []


def test_the_readmes_first_steps_publish_an_event(stack):
    readme = (ROOT / "README.md").read_text()
    (settings,) = re.findall(r"<<'END'\n(.*?)END", readme, re.S)
    (transaction,) = re.findall(r"```sql(.*?)```", readme, re.S)
    stack.sql("CREATE TABLE orders (id integer, state text)")
    stack.relay(settings)
    stack.sql(transaction)
    stack.wait_for_states(published=1)
    assert stack.broker.take("billing", 1)[0].body == b'{"order": 17}'
