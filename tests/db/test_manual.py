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
