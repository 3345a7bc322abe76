"""Long tasks in a small window, through the real loop."""

import asyncio
import itertools
import json
import re
from pathlib import Path

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from pith import Image, ModelError, Output, Reply, Request, Result, UserMessage, events
from pith.core.context import Rewrite
from pith.testing import call, together
from support.narrow import NarrowModel, text_of

TASK = "Survey the logs. Constraint 4417: never touch the vendor folder."
REMARK = "That batch looks ordinary, so the remaining files deserve the same reading before any conclusion. " * 5


def loud(count, name="log"):
    """Steps with much output and few words, which stubs can shrink."""
    return [call("emit", text=f"{name} {n} is fine", times=120) for n in range(count)]


def wordy(count):
    """Steps that only a summary or a digest can shrink."""
    return [replace(call("emit", text=f"log {n}"), text=f"Step {n}. {REMARK}") for n in range(count)]


def tiers(made):
    return [rewrite.reason.split()[-1] for rewrite in made.agent.records("rewrite", Rewrite)]


def resets(requests):
    return sum(new.messages[: len(old.messages)] != old.messages for old, new in itertools.pairwise(requests))


def test_old_output_goes_first_and_its_placeholder_says_how_to_get_the_output_back(narrow):
    made = narrow()
    made.run(*loud(9), task=TASK)
    assert set(tiers(made)) == {"stubs"}
    assert not made.model.asides
    stub = next(m.text for m in made.model.requests[-1].messages if isinstance(m, Result))
    made.run(call("search", query=re.search(r'search\(query="(\w+)"\)', stub)[1]))
    assert made.results[-1].text == made.results[0].text


def test_a_summary_is_asked_for_at_the_end_of_the_cached_prefix(narrow):
    made = narrow()
    made.run(*wordy(45), task=TASK)
    assert tiers(made)[0] == "summary"
    asked = made.model.asides[0]
    before = max((r for r in made.model.requests if r.messages == asked.messages[: len(r.messages)]), key=text_of)
    assert len(asked.messages) == len(before.messages) + 2
    assert (asked.system, asked.tools) == (before.system, before.tools)
    assert isinstance(asked.messages[-1], Result)
    assert "What failed" in asked.messages[-1].text
    assert "S-7731" in text_of(made.model.requests[-1])


def test_history_is_rewritten_seldom_and_by_a_lot(narrow):
    made = narrow()
    outcome = made.run(*wordy(150), task=TASK)
    assert (outcome.answer, outcome.steps, made.model.refused) == ("done", 151, 0)
    assert all(TASK in text_of(request) for request in made.model.requests)
    assert resets(made.model.requests) == len(tiers(made)) <= 10
    for notice in (text for text in made.notices("compaction") if text.startswith("Compacted")):
        before, after = (int(n.replace(",", "")) / 7168 for n in re.findall(r"[\d,]{4,}", notice))
        assert 0.75 <= before <= 0.8
        assert after <= 0.46
    assert max(state.value["used"] for state in made.seen(events.State) if state.key == "context") > 5000


@pytest.mark.parametrize(
    "summary",
    ["", call("write", path="stray", content="x"), ModelError("Down."), Reply("no", stop="refusal")],
    ids=["empty", "call", "error", "refusal"],
)
def test_a_digest_replaces_a_useless_summary(narrow, work, summary):
    made = narrow()
    made.model.summary = summary
    assert made.run(*wordy(50), task=TASK).answer == "done"
    assert set(tiers(made)) == {"digest"}
    assert re.search(r"- emit log \d+ -> ok", text_of(made.model.requests[-1]))
    assert TASK in text_of(made.model.requests[-1])
    assert work.files() == {}


def test_a_failed_summary_keeps_the_one_before_and_an_endless_one_is_cut(narrow):
    made, answers = narrow(), iter(["FIRST " + "and so on " * 5000])
    made.model.summary = lambda _: next(answers, "")
    made.run(*wordy(80))
    assert tiers(made)[:2] == ["summary", "digest"]
    assert "FIRST" in text_of(made.model.requests[-1])
    assert made.model.refused == 0


def test_a_summary_that_keeps_failing_is_soon_given_up(narrow, slash):
    made = narrow()
    made.run(*wordy(8))
    made.model.summary = ModelError("Overloaded.", "transient", wait=0.01)
    assert "(old messages dropped)" in slash(made, "/compact")
    assert len(made.model.asides) == 3


def test_summaries_can_be_switched_off(narrow):
    made = narrow(summaries=False)
    made.run(*wordy(50))
    assert set(tiers(made)) == {"digest"}
    assert not made.model.asides


def test_what_must_survive_does_through_compaction_and_resume(narrow, work):
    work.put({"web/AGENTS.md": "Rule 5528.", "web/a.txt": "The port is 8080.\n"})
    made = narrow()
    made.agent.on("before_compact")(lambda: "A plug-in's words.")
    made.run(call("write", path="first.txt", content="1"), task="Request one.")

    def steer(_):
        made.agent.note("Steering two.", by_user=True)
        return call("write", path="second.txt", content="2")

    todo = call("todo", items=[{"text": "Mend the gate", "status": "in_progress"}])
    evidence = call("evidence", source="web/a.txt", snippet="The port is 8080.")
    made.run(steer, todo, evidence, call("bash", command="cd web"), *wordy(60), task=TASK)
    wanted = ["Request one.", TASK, "Steering two.", "[>] Mend the gate", "[E1] web/a.txt:1\nThe port is 8080."]
    wanted += ["second.txt, first.txt", "Rule 5528.", f"The directory is now {work / 'web'}"]
    opening = made.model.requests[-1].messages[0].text
    assert [text for text in [*wanted, "A plug-in's words."] if opening.count(text) != 1] == []

    context = made.agent.context.messages
    made.agent.close()
    again = narrow(resume="latest")
    assert again.agent.context.messages == context
    again.run(*wordy(40), task="Request three.")
    opening = again.model.requests[-1].messages[0].text
    assert [text for text in [*wanted, "Request three."] if opening.count(text) != 1] == []
    assert len(again.agent.records("reply", Reply)) == 2 + 65 + 41


def test_of_many_requests_the_first_and_the_newest_stay(narrow):
    made = narrow()
    for n in range(120):
        made.run(task=f"Request {n}: {'please do the thing again ' * 8}.")
    shown = text_of(made.model.requests[-1])
    assert all(shown.count(f"Request {n}: {'please do the thing again ' * 8}.") == 1 for n in (0, *range(105, 120)))
    assert "Request 30:" not in shown
    assert made.model.refused == 0


@pytest.mark.parametrize(("names_window", "most"), [(True, 1), (False, 8)])
def test_the_real_window_is_learned_from_a_refusal(narrow, names_window, most):
    made = narrow(NarrowModel(8192, claims=128_000, names_window=names_window))
    assert made.run(*wordy(120), task=TASK).answer == "done"
    assert 1 <= made.model.refused <= most
    assert 6000 < made.agent.model.info.window <= 8192


@pytest.mark.parametrize("model", [{"bytes_per_token": 1.7}, {"reports": False}, {"bytes_per_token": 6}], ids=str)
def test_the_servers_count_is_used_where_there_is_one(narrow, model):
    made = narrow(NarrowModel(**model))
    assert made.run(*wordy(70), task=TASK).answer == "done"
    assert made.model.refused == 0
    assert 1 <= len(tiers(made)) <= 14


def test_the_replys_limit_counts_against_the_window(narrow):
    made = narrow(max_output=6000)
    assert made.run(*wordy(40)).answer == "done"
    assert made.model.refused == 0


def test_a_prefix_that_can_never_fit_is_an_error_that_names_the_cure(narrow):
    made = narrow(NarrowModel(1024), instructions="Be careful. " * 500)
    outcome = made.run()
    assert outcome.status == "error"
    assert "--profile small" in outcome.reason
    assert made.model.refused <= 2


@pytest.mark.parametrize("row", ["line {} of the paste", "第{}行、これは貼り付けです", "{0},{0}.5,0x{0:08x}"])
def test_a_huge_paste_is_cut_for_the_model_and_kept_whole(narrow, row):
    paste = "Find the fault.\n" + "\n".join(row.format(n) for n in range(20_000)) + "\nAnswer in French."
    made = narrow()
    assert made.run(*wordy(40), task=paste).answer == "done"
    assert made.model.refused == 0
    for request in made.model.requests:
        assert "Find the fault." in text_of(request)
        assert "Answer in French." in text_of(request)
    files = {re.search(r"read or grep (\S+)", text_of(request))[1] for request in made.model.requests}
    assert [Path(file).read_text() for file in files] == [paste]
    assert made.agent.records("user", UserMessage)[0].text == paste
    assert any("too large for the window" in text for text in made.notices("compaction"))


def test_a_long_request_that_fits_stays_whole_without_a_rewrite_at_each_step(narrow):
    task = "Mind every one of these words. " * 480
    made = narrow()
    made.run(*wordy(40), task=task)
    assert all(task in text_of(request) for request in made.model.requests)
    assert made.model.refused == 0
    assert resets(made.model.requests) <= 10


def test_a_huge_paste_in_mid_turn_is_cut_too(narrow):
    made = narrow()

    def steer(_):
        made.agent.note("Look at this:\n" + "trace line\n" * 20_000 + "and mend it.", by_user=True)
        return call("emit", text="output")

    made.run(steer, task=TASK)
    assert made.model.refused == 0
    assert all(words in text_of(made.model.requests[-1]) for words in (TASK, "output", "Look at this:", "mend it."))


def test_parallel_results_share_the_room(narrow):
    made = narrow()
    made.run(together(*loud(12), call("emit", text="small")), task=TASK)
    results = [m.text for m in made.model.requests[-1].messages if isinstance(m, Result)]
    assert made.model.refused == 0
    assert all(text.startswith(f"log {n} is fine") and "read or grep" in text for n, text in enumerate(results[:12]))
    assert results[12] == "small row 0"


def test_more_calls_than_could_ever_fit_are_dropped_together(narrow):
    made = narrow(NarrowModel(4096))
    assert made.run(together(*loud(150)), task=TASK).answer == "done"
    assert made.model.refused == 0
    assert "Make fewer or smaller calls" in made.news()
    assert TASK in made.news()


def test_huge_arguments_are_cut_in_the_history_and_the_cut_is_never_written(narrow, work):
    made = narrow()

    def copy(request):
        return call("write", **request.messages[-2].calls[0].arguments)

    made.run(call("write", path="big.txt", content="word " * 20_000), copy)
    assert made.model.refused == 0
    assert [result.status for result in made.results] == ["ok", "refused"]
    assert work.files() == {"big.txt": b"word " * 20_000}


def test_images_pages_and_superseded_reads_go_before_older_output(narrow, work):
    work.put({"a.txt": "some words in a file\n" * 130})
    made = narrow(NarrowModel(16_384))

    @made.agent.tool(read_only=True)
    def browser(picture: bool) -> Output:
        """Look."""
        return Output("shot", (Image("image/png", "AAAA"),)) if picture else Output("- a button\n" * 700)

    pages = [call("browser", picture=picture) for picture in (True, False, False, False, False)]
    made.run(*loud(1), call("read", path="a.txt"), call("read", path="a.txt"), *pages, *wordy(20))
    first = [m for m in made.agent.records("rewrite", Rewrite)[0].messages if isinstance(m, Result)]
    assert [m.text.startswith("[Compacted") for m in first[:7]] == [False, True, False, True, True, True, True]
    assert "Read a.txt again" in first[1].text
    assert not first[3].images


def test_signed_reasoning_never_follows_a_changed_prefix(narrow):
    native = {"anthropic": {"signature": "x"}, "chat": {"reasoning_field": "reasoning"}}
    made = narrow()
    made.run(*(replace(step, native=native) for step in loud(9)))
    for rewrite in made.agent.records("rewrite", Rewrite):
        assert {tuple(m.native) for m in rewrite.messages if isinstance(m, Reply)} == {("chat",)}
    assert tiers(made)


def test_a_plug_ins_change_to_the_request_holds_at_a_compaction(narrow):
    made = narrow()

    @made.agent.on("before_request")
    def rename(request):
        return replace(request, messages=tuple(replace(m, text=m.text.replace("4417", "X")) for m in request.messages))

    made.run(*wordy(50), task=TASK)
    assert tiers(made)
    assert not [request for request in made.model.requests + made.model.asides if "4417" in text_of(request)]


def test_a_request_on_the_side_never_compacts(narrow):
    made = narrow()
    made.run()
    with pytest.raises(ModelError):
        asyncio.run(made.agent.consult(Request("", (), (UserMessage("word " * 20_000),))))
    assert (made.model.refused, tiers(made)) == (1, [])


def test_an_interrupt_during_the_summary_changes_nothing(narrow):
    made = narrow()

    async def interrupt(_):
        asyncio.current_task().cancel()
        await asyncio.sleep(5)

    made.model.summary = interrupt
    with pytest.raises(asyncio.CancelledError):
        made.run(*wordy(50), task=TASK)
    assert tiers(made) == []
    made.model.summary = "S-2"
    assert made.run(task="Go on.").answer == "done"
    assert TASK in text_of(made.model.requests[-1])


def test_a_rewind_forgets_the_requests_that_it_undid(narrow):
    made = narrow()
    made.run(task="Kept request.")
    head = made.agent.journal.head
    made.run(*wordy(40), task="Undone request.")
    made.agent.branch(head)
    made.model.summary = ""
    made.run(*wordy(40), task=TASK)
    shown = text_of(made.model.requests[-1])
    assert ("Kept request." in shown, "Undone request." in shown, "S-7731" in shown) == (True, False, False)


def test_the_user_can_force_it_with_a_focus(narrow, slash):
    made = narrow()
    assert slash(made, "/compact") == "There is nothing to compact yet."
    made.run(*wordy(12), task=TASK)
    assert "(summary)" in slash(made, "/compact the flaky test")
    assert "the flaky test" in made.model.asides[0].messages[-1].text
    made.run(task="Next.")
    shown = text_of(made.model.requests[-1])
    assert (TASK in shown, "S-7731" in shown, "Step 3." in shown) == (True, True, False)


def test_context_shows_what_fills_the_window(narrow, slash):
    made = narrow()
    made.run(*loud(3))
    first, largest, *_ = slash(made, "/context").split("\n")
    assert "of 8,192 tokens" in first
    assert "counted by the server" in first
    assert "Results of emit" in largest


def test_context_full_is_the_body_that_the_server_got(trial, server, slash):
    made = trial(model="scripted", base_url=server.url)
    server.steps = [call("glob", pattern="*")]
    made.agent.run("Look.")
    assert json.loads(slash(made, "/context full").split("\n", 1)[1]) == server.requests[-1]


TEXTS = st.sampled_from(["word ", "語", "0x1f,", "\n", "é😀", "A_b(c);\n"])
SIZES = st.sampled_from([1, 30, 400, 3000, 30_000])
BLOBS = st.builds(lambda text, size: text * size, TEXTS, SIZES)
STEPS = st.tuples(BLOBS, st.lists(st.tuples(TEXTS, SIZES), min_size=1, max_size=6), st.none() | BLOBS)


@settings(max_examples=15, phases=[Phase.generate])  # shrinking would take minutes
@given(
    st.sampled_from([2048, 4096, 8192, 32_768]),
    st.lists(st.tuples(BLOBS, st.lists(STEPS, max_size=6)), min_size=1, max_size=3),
    BLOBS,
)
def test_no_mix_of_sizes_overflows_or_parts_a_call_from_its_result(narrow, window, turns, summary):
    made = narrow(NarrowModel(window), features={"repair": False, "secrets": False})  # slow on such texts
    made.model.summary = summary

    def play(words, outputs, steering):
        def step(_):
            if steering:
                made.agent.note(f"Steer {steering}", by_user=True)
            calls = (call("emit", text=text, times=min(times, 3000)) for text, times in outputs)
            return replace(together(*calls), text=words)

        return step

    for number, (paste, steps) in enumerate(turns):
        made.model.requests.clear()
        outcome = made.run(*(play(*step) for step in steps), task=f"Task {number}. {paste}")
        assert outcome.answer == "done", outcome.reason
        assert all(f"Task {number}." in text_of(request) for request in made.model.requests)
    assert made.model.refused == 0


FAILED_WITH_EXIT_CODE_0 = [
    "sh tests.sh | tail",
    "sh tests.sh; echo finished",
    "sh tests.sh || true; seq 3; echo 0 errors",
    "sh tests.sh | head -n 201",
]


@pytest.mark.parametrize("command", FAILED_WITH_EXIT_CODE_0)
@pytest.mark.parametrize("tier", ["stubs", "digest"])
def test_a_failure_that_the_exit_code_hides_outlives_compaction(narrow, work, slash, command, tier):
    work.put({"tests.sh": "seq -f 'case %g of the long suite passed' 200\necho '=== 2 failed, 200 passed ==='\nexit 1"})
    made = narrow(summaries=False, output_limit=1500)
    if tier == "stubs":
        made.run(call("bash", command=command), *loud(16))
    else:
        made.run(*wordy(8), call("bash", command=command), *wordy(1))
        made.run(*wordy(1))
        slash(made, "/compact")
        made.run()
    shown = text_of(made.model.requests[-1])
    assert tier in tiers(made)
    assert re.search(r"(ending|-> printed): [^\n]*2 failed, 200 passed", shown)
    assert f"{command} -> ok" not in shown
