import shutil
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pith import JournalError, Reply, Result
from pith.core.context import Context
from pith.core.journal import Journal
from pith.testing import call, together


@pytest.fixture
def recorded(trial):
    t = trial()
    t.run(together(call("write", path="é", content="x"), call("read", path="é")), task="Größe \u2028 ✓")
    t.agent.close()
    return t.agent.journal.path


def test_a_journal_cut_at_any_byte_opens_and_takes_more(recorded, tmp_path):
    whole = recorded.read_bytes()
    ends = [at for at, byte in enumerate(whole) if byte == 10]

    @given(st.integers(0, len(whole)) | st.integers(0, 30) | st.sampled_from(ends))
    def check(size):
        (path := tmp_path / "cut.jsonl").write_bytes(whole[:size])
        journal = Journal(path)
        assert len(journal.records) == sum(end <= size for end in ends[1:])
        kept = len(journal.branch())
        journal.append("user", {"text": "after"})
        journal.close()
        (again := Journal(path)).close()
        assert len(again.branch()) == kept + 1
        assert Context(again.branch()).messages[-1].text == "after"
        assert path.read_bytes().startswith(whole[: max(size, ends[0])])

    check()


def test_a_damaged_line_loses_only_itself(recorded):
    lines = recorded.read_bytes().split(b"\n")
    for damaged in range(1, len(lines) - 1):
        recorded.write_bytes(b"\n".join([*lines[:damaged], b"\0\xff{", *lines[damaged + 1 :]]))
        (journal := Journal(recorded)).close()
        assert len(journal.branch()) == len(lines) - 3
        messages = Context(journal.branch()).messages
        proposed = [c.id for m in messages if isinstance(m, Reply) for c in m.calls]
        assert proposed == [m.call_id for m in messages if isinstance(m, Result)]


def test_records_of_an_unknown_kind_are_kept(recorded, trial):
    journal = Journal(recorded)
    journal.append("from.the.future", {"x": [1]})
    journal.close()
    t = trial(resume="latest")
    t.run()
    assert t.agent.records("from.the.future", dict) == [{"x": [1]}]


def test_a_newer_format_is_refused_untouched(recorded):
    recorded.write_bytes(content := recorded.read_bytes().replace(b'"pith_session":1', b'"pith_session":99'))
    with pytest.raises(JournalError, match="upgrade pith"):
        Journal(recorded)
    assert recorded.read_bytes() == content


def test_one_session_has_one_writer(trial):
    trial().run()
    with pytest.raises(JournalError, match="another pith"):
        trial(resume="latest")


def test_resume_sends_the_earlier_prefix_byte_for_byte(cli, server):
    thought = Reply("Looking.", "Hm.", call("bash", command="mkdir sub; cd sub; echo é").calls)
    cli.run(thought, flags=["--yes"])
    cli.run(call("bash", command="pwd"), flags=["--yes", "--continue", "--set", "instructions=Changed since."])
    before, after = server.requests[1:3]
    assert str(after["messages"][: len(before["messages"])]) == str(before["messages"])
    assert str(after["tools"]) == str(before["tools"])
    assert "/work/sub\n" in server.last_message()


def test_resume_by_part_of_an_id(trial):
    old, new = trial(), trial()
    for t, task in ((old, "old"), (new, "new")):
        t.run(task=task)
        t.agent.close()
    assert trial(resume=old.agent.journal.id[-6:]).agent.context.messages[0].text.startswith("old\n")
    with pytest.raises(JournalError, match=new.agent.journal.id):
        trial(resume="nonesuch")


def test_a_session_in_format_1_opens_whole(recorded, trial):
    shutil.copy(Path(__file__).parents[1] / "cases/session-format-1.jsonl", recorded)
    t = trial(resume="latest")
    t.run()
    request = t.model.requests[0]
    assert request.system == "Be brief."
    assert [message.text for message in request.messages[:4]] == [
        "Make a.",
        "Making it.",
        "Created a (1 line).\n\n[message from the user]\nThanks.",
        "Made.",
    ]
