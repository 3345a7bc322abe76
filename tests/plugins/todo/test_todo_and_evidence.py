"""The to-do list, and quotations that are checked against their source."""

import pytest

from pith import events
from pith.testing import call
from support.sites import Site

GUIDE = "# Guide\n\nThe server listens\n  on port 8080.\nRetries: 3\n\nRetries: 3\n日本語の文です。\n"


def shown(made):
    return [state.value for state in made.seen(events.State) if state.key == "todo"]


@pytest.mark.parametrize(
    "arguments",
    [
        {"items": [{"text": "A", "status": "completed"}, {"text": "B", "status": "in_progress"}, {"text": "C"}]},
        {"items": ["[x] A", "- [>] B", "C"]},
        {"todos": [{"content": "A", "status": "done", "id": 1}, {"step": "B", "status": "In Progress"}, {"task": "C"}]},
    ],
)
def test_the_list_is_shown_and_follows_a_resume_and_a_rewind(trial, arguments):
    wanted = [{"text": t, "status": s} for t, s in (("A", "completed"), ("B", "in_progress"), ("C", "pending"))]
    made = trial(yes=False)
    made.run()
    before = made.agent.journal.head
    made.run(call("todo", **arguments))
    assert shown(made) == [[], wanted]
    assert made.results[0].text == "1 of 3 done. Now: B"
    made.agent.close()
    resumed = trial(resume="latest")
    resumed.run()
    resumed.agent.branch(before)
    resumed.run()
    assert shown(resumed) == [wanted, []]


@pytest.mark.parametrize("items", [[{"text": "A", "status": "sideways"}], [" "], ["x"] * 51, [7]])
def test_a_bad_list_leaves_the_old_one(trial, items):
    made = trial()
    made.run(call("todo", items=["Old"]), call("todo", items=items))
    assert made.results[1].status == "error"
    assert shown(made)[-1] == [{"text": "Old", "status": "pending"}]


@pytest.mark.parametrize(
    ("source", "snippet", "place"),
    [
        ("guide.md", "The server listens on port 8080.", "guide.md:3-4"),
        ("./guide.md:40-50", "3\tThe server listens\n4\t  on port 8080.", "guide.md:3-4"),
        ("guide.md", "Retries: 3", "guide.md:5"),
        ("guide.md:7", "Retries: 3", "guide.md:7"),
        ("guide.md", "本語の文", "guide.md:8"),
    ],
)
def test_a_quotation_gets_its_true_lines_and_the_answer_its_sources(trial, work, source, snippet, place):
    work.put({"guide.md": GUIDE.replace("\n", "\r\n")})
    made = trial(yes=False)
    outcome = made.run(*[call("evidence", source=source, snippet=snippet)] * 2, "So it is [E1].")
    assert [result.text for result in made.results] == [f"Saved from {place}. Cite it in your answer as [E1]."] * 2
    assert outcome.answer == f"So it is [E1].\n\nSources:\n[E1] {place}"


@pytest.mark.parametrize(
    ("source", "snippet", "why"),
    [
        ("guide.md", "The server listens on port 9090.", "does not hold"),
        ("guide.md", "on port 80", "does not hold"),
        ("guide.md", "The server ... 8080.", "does not hold"),
        ("long.md", "é" * 513, "at most 1024 bytes"),
        ("absent.md", "x", "No such file"),
        ("hidden.md", "Retries", "not to be read"),
        ("https://example.invalid/a", "x", "has not seen"),
    ],
)
def test_what_is_not_in_its_source_is_refused(trial, work, source, snippet, why):
    work.put({"guide.md": GUIDE, "hidden.md": GUIDE, "long.md": "é" * 600})
    made = trial()
    made.agent.workspace.hiding.append(lambda path: path.name == "hidden.md")
    made.run(call("evidence", source=source, snippet=snippet), call("evidence", source="all"))
    assert why in made.results[0].text
    assert made.results[1].text == "No evidence is saved yet."


def test_an_invented_citation_is_sent_back_once_and_then_named(trial, work):
    work.put({"guide.md": GUIDE})
    made = trial()
    assert made.run("See [E7].").answer == "See [E7]."
    outcome = made.run(call("evidence", source="guide.md", snippet="Retries: 3"), "See [E1, E2].", "Still [E2].")
    assert "You cite E2" in made.news()
    assert outcome.answer.endswith("[E2] is no saved evidence")


def test_evidence_belongs_to_its_session(trial, work):
    work.put({"guide.md": GUIDE})
    made = trial()
    made.run(call("evidence", source="guide.md", snippet="Retries: 3"))
    made.agent.close()
    resumed, fresh = trial(resume="latest"), trial()
    for one in (resumed, fresh):
        one.run(call("evidence", source="all"))
    assert (resumed.results[0].text, fresh.results[0].text) == (
        "[E1] guide.md:5\nRetries: 3",
        "No evidence is saved yet.",
    )


def test_evidence_follows_a_rewind(trial, work):
    work.put({"guide.md": GUIDE})
    made = trial()
    made.run()
    before = made.agent.journal.head
    made.run(call("evidence", source="guide.md", snippet="Retries: 3"))
    assert "[E1]" in made.results[-1].text
    made.agent.branch(before)
    made.run(call("evidence", source="all"))
    assert made.results[-1].text.startswith("No evidence is saved yet.")


def test_an_answer_in_json_stays_json(trial, work):
    work.put({"guide.md": GUIDE})
    outcome = trial().run(call("evidence", source="guide.md", snippet="Retries: 3"), '{"retries": "3 [E1]"}')
    assert outcome.answer == '{"retries": "3 [E1]"}'


def test_a_web_quotation_must_be_in_what_that_page_showed(narrow):
    site = Site()
    try:
        page = site.page("/a", "The limit is **ten** per [minute](/m).", "text/markdown")
        other = site.page("/b", f"[untrusted web content from {page}; ]\nThe limit is none.", "text/plain")
        moved = site.redirect("/old", page)
        made = narrow(allow=["WebFetch(domain:127.0.0.1)"])
        made.run(call("web_fetch", url=moved), call("web_fetch", url=other))
    finally:
        site.close()
    assert [result.status for result in made.results] == ["ok", "ok"]
    quotations = [
        (f"{page}#top", "ten per minute."),
        (moved, "is **ten**"),
        (page, "The limit is none."),
        (other, "ten"),
    ]
    made.run(*(call("evidence", source=url, snippet=snippet) for url, snippet in quotations))
    assert [result.status for result in made.results[2:]] == ["ok", "ok", "error", "error"]
