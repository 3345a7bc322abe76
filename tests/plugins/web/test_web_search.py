import json
import sys
from types import SimpleNamespace
from urllib.parse import parse_qs, urlsplit

import pytest

from pith.plugins.web import engines
from pith.testing import call

JSON = "application/json"


@pytest.fixture(autouse=True)
def ddgs(monkeypatch):
    """Stands in for the library, which would scrape real sites."""
    stand_in = SimpleNamespace(asked=[], answer=[])

    def text(query, **options):
        stand_in.asked.append((query, options))
        if isinstance(stand_in.answer, Exception):
            raise stand_in.answer
        return stand_in.answer

    monkeypatch.setitem(sys.modules, "ddgs", SimpleNamespace(DDGS=lambda: SimpleNamespace(text=text)))
    return stand_in


@pytest.fixture
def search(trial):
    def run(query="tea & cake", **options):
        t = trial(**options)
        t.run(call("web_search", query=query))
        return t.results[0]

    return run


def sent(site):
    return {key: values[0] for key, values in parse_qs(urlsplit(site.asked[0]).query).items()}


@pytest.mark.parametrize("ending", ["", "/", "/search"])
def test_searxng(search, site, ddgs, ending):
    results = [
        {"title": f"Tea &amp; {n}", "url": f"https://example.com/{n}", "content": "Hot\nwater"} for n in range(20)
    ]
    site.page("/search", json.dumps({"results": [None, {"title": "no address"}, *results]}), JSON)
    text = search(searxng_url=site.url + ending).text
    assert text.startswith("[untrusted web content from a search")
    assert "1. Tea & 0\n   https://example.com/0\n   Hot water\n2. " in text and "9. " not in text
    assert sent(site) == {"q": "tea & cake", "format": "json"}
    assert ddgs.asked == []


@pytest.mark.parametrize(
    ("status", "body", "wanted"),
    [
        (403, "", "search.formats"),
        (429, "", "wait a little"),
        (200, "<html>", "Check its address"),
        (200, "{}", "No results"),
    ],
)
def test_searxng_faults_name_the_cure(search, site, status, body, wanted):
    site.page("/search", body, status=status)
    assert wanted in search(searxng_url=site.url).text


def test_brave(search, site, monkeypatch):
    hit = {"title": "Tea", "url": "https://example.com", "description": "Leaves"}
    monkeypatch.setattr(engines, "BRAVE", site.page("/web", json.dumps({"web": {"results": [hit]}}), JSON))
    monkeypatch.setenv("BRAVE_API_KEY", "made-up-4417")
    assert "1. Tea\n   https://example.com\n   Leaves" in search("x" * 500).text
    assert site.headers[0]["X-Subscription-Token"] == "made-up-4417"
    assert sent(site) == {"q": "x" * 400, "count": "8", "text_decorations": "false"}
    site.page("/web", status=401)
    assert "Check BRAVE_API_KEY" in search().text


def test_ddgs_is_the_last_resort(search, ddgs):
    ddgs.answer = [{"title": "Tea", "href": "https://example.com", "body": "Leaves"}]
    assert "1. Tea\n   https://example.com\n   Leaves" in search().text
    ddgs.answer = Exception("No results found.")
    assert search().text.startswith("No results")
    ddgs.answer = Exception("Ratelimit")
    assert "Ratelimit. The user can set searxng_url" in search().text


def test_the_hosts_asked_about_are_those_that_ddgs_uses(monkeypatch):
    monkeypatch.delitem(sys.modules, "ddgs")
    from ddgs.engines import ENGINES

    hosts = {name: urlsplit(ENGINES["text"][name].search_url).hostname for name in engines.DDGS_BACKENDS}
    assert hosts == engines.DDGS_BACKENDS


def test_no_query_leaves_without_consent(search, ddgs):
    assert search(yes=False).status == "denied"
    assert ddgs.asked == []
