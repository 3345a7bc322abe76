from manual.pages import runs

from pith import Reply
from pith.testing import call


@runs("context.md", setting="summaries")
def test_without_summaries_compaction_does_not_ask_the_model(reader, server, work, setting):
    reader.configure(setting)
    work.put({f"{n}.txt": "words" for n in range(4)})
    talk = [" ".join(f"thought{n}x{m}" for m in range(300)) for n in range(4)]
    reader.turn(*(Reply(talk[n], calls=call("read", path=f"{n}.txt").calls) for n in range(4)))
    reader.sh("pith -c", typed="/compact\nGo on\n")
    assert len(server.requests) == 1
    assert talk[0] not in reader.sent() and "0.txt" in reader.sent()


@runs("memory.md", plugin="before_memory")
def test_a_hook_keeps_a_note_out_of_the_memory(reader, state, plugin):
    state.put({"plugins/discreet.py": plugin})
    done = reader.turn(call("remember", text="The customer is Acme."), call("remember", text="Indent with tabs."))
    assert "Keep customers out of the memory." in done.texts[0]
    reader.turn()
    assert "Indent with tabs." in reader.sent() and "Acme" not in reader.sent()
