import json

import nbformat
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pith.host.files.notebook import Notebook
from pith.host.files.text import Text
from pith.testing import call

PLOT = {"output_type": "display_data", "metadata": {}, "data": {"image/png": "QUJD" * 900, "text/plain": ["<Figure>"]}}
PRINTED = {"output_type": "stream", "name": "stdout", "text": ["30\n"]}
SHOWN = """\
# %% [markdown] cell 1
# Café sales
# %% [code] cell 2
rows = [10, 20]
print(sum(rows))
#out> 30
# %% [code] cell 3
chart(rows)
#out> [image/png] <Figure>
"""


def code(name, source, *outputs):
    cell = {"cell_type": "code", "execution_count": 1, "id": name, "metadata": {"tags": [name]}}
    return cell | {"outputs": list(outputs), "source": source}


def book(*cells, minor=5):
    cells = cells or [
        {"cell_type": "markdown", "id": "title", "metadata": {}, "source": ["# Café sales"]},
        code("sum", ["rows = [10, 20]\n", "print(sum(rows))\n"], PRINTED),
        code("plot", ["chart(rows)"], PLOT),
    ]
    cells = [{key: value for key, value in cell.items() if key != "id" or minor >= 5} for cell in cells]
    return {"cells": cells, "metadata": {"scale": 1e-05}, "nbformat": 4, "nbformat_minor": minor}


def jupyter(value):
    return json.dumps(value, indent=1, ensure_ascii=False) + "\n"


SAVERS = {
    "jupyter": lambda value: jupyter(value).encode(),
    "escaped": lambda value: json.dumps(value, indent=2).encode(),
    "compact": lambda value: json.dumps(value, separators=(",", ":")).encode(),
    "one line": lambda value: json.dumps(value).encode(),
    "windows": lambda value: json.dumps(value, indent="\t").replace("\n", "\r\n").encode("utf-8-sig"),
    "utf-16": lambda value: jupyter(value).encode("utf-16"),
}
READ = call("read", path="a.ipynb")


def edit(old, new):
    return call("edit", path="a.ipynb", old_string=old, new_string=new)


def write(content):
    return call("write", path="a.ipynb", content=content)


def saved(work):
    found = json.loads((work / "a.ipynb").read_bytes())
    assert not list(nbformat.validator.iter_validate(found))
    return found


def test_it_is_read_and_edited_as_cells(cli, work, server):
    work.put({"a.ipynb": jupyter(book())})
    cli.run(READ, edit("chart(rows)", 'chart(rows, title="Sales")'))
    assert server.last_message(1).startswith("".join(f"{n}\t{row}\n" for n, row in enumerate(SHOWN.splitlines(), 1)))
    assert "not run" in server.last_message(2)
    assert saved(work)["cells"][2] == code("plot", ['chart(rows, title="Sales")'], PLOT)


@pytest.mark.parametrize("save", SAVERS.values(), ids=SAVERS)
def test_a_change_is_saved_as_the_files_own_editor_would(trial, work, save):
    work.put({"a.ipynb": save(book(minor=4))})
    trial().run(
        edit("chart(rows)", 'name = "é\\n"\nchart(rows)'), edit("# %% [code] cell 2", "# %% [raw]\nnew\n\n# %% [code]")
    )
    expected = book(minor=4)
    expected["cells"][2]["source"].insert(0, 'name = "é\\n"\n')
    expected["cells"].insert(1, {"cell_type": "raw", "metadata": {}, "source": ["new"]})
    assert (work / "a.ipynb").read_bytes() == save(expected)


def test_cells_keep_their_output_when_they_are_moved_changed_or_written_again(trial, work):
    work.put({"a.ipynb": jupyter(book())})
    t = trial(profile="small")
    t.run(READ, write("# %%\nchart(rows)\n\n# %% [code]\nimport os\n# %% [code]\nrows = [10, 25]\nprint(sum(rows))"))
    plot, new, total = saved(work)["cells"]
    assert (plot, total) == (book()["cells"][2], code("sum", ["rows = [10, 25]\n", "print(sum(rows))\n"], PRINTED))
    assert (new["source"], new["outputs"]) == (["import os"], [])
    t.run(edit("[code] cell 1", "[markdown] cell 1"), edit("# %% [code] cell 2\nimport os\n", ""))
    assert [(cell["id"], cell["cell_type"]) for cell in saved(work)["cells"]] == [("plot", "markdown"), ("sum", "code")]


def test_a_long_output_is_cut_and_does_not_make_a_write_look_like_a_loss(trial, work):
    long = PRINTED | {"text": [f"\x1b[31mrow {n}\x1b[0m\n" for n in range(500)]}
    work.put({"a.ipynb": jupyter(book(code("a", "x = 1", long), code("b", "y = 2", long)))})
    t = trial(profile="small")
    t.run(READ, write("# %% [code] cell 1\nx = 3\n# %% [code] cell 2\ny = 2"))
    assert "#out> row 9\n13\t#out> [... 480 more]\n14\t#out> row 490" in t.results[0].text
    assert saved(work) == book(code("a", "x = 3", long), code("b", "y = 2", long))


@pytest.mark.parametrize(
    "content", ["# %% [code]\nx = 1\n", jupyter(book(code("a", ["x = 1"]), minor=4) | {"nbformat_minor": 5})]
)
def test_a_new_one_is_written_as_cells_or_as_json(trial, work, content):
    trial().run(write(content))
    [cell] = saved(work)["cells"]
    assert cell["source"] == ["x = 1"] and cell["id"]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (write(jupyter(book())[:-9]), "JSON is broken"),
        (write(jupyter(book()).replace('"execution_count": 1,', "")), "execution_count"),
        (write(jupyter(book() | {"nbformat_minor": "5"})), "nbformat_minor"),
        (write("x = 1"), "Begin each cell"),
        (edit("# %% [markdown] cell 1\n", ""), "begins no cell"),
        (edit("[code] cell 3", "[sql] cell 3"), "not sql"),
        (edit("#out> 30", "#out> 31"), "cannot be edited"),
    ],
)
def test_what_would_not_be_valid_is_refused(trial, work, change, cause):
    work.put({"a.ipynb": jupyter(book())})
    t = trial(profile="large")
    t.run(READ, change)
    assert t.results[1].status == "error" and cause in t.results[1].text
    assert (work / "a.ipynb").read_text() == jupyter(book())


def test_a_broken_one_is_shown_as_text_and_can_be_fixed(trial, work):
    work.put({"a.ipynb": jupyter(book()).replace(' "nbformat": 4,\n', '<<<<<<< ours\n "nbformat": 4,\n=======\n')})
    t = trial()
    t.run(READ, edit("=======\n", ""), edit("<<<<<<< ours\n", ""))
    assert ["merge conflict" in result.text for result in t.results] == [True, True, False]
    assert saved(work) == book()


def test_mixed_line_ends_stay(trial, work):
    mixed = jupyter(book()).replace("},\n", "},\r\n", 3).replace('\\n",\n', '\\n",\r\n').encode()
    work.put({"a.ipynb": mixed})
    trial().run(edit("[10, 20]", "[10, 21]"))
    assert (work / "a.ipynb").read_bytes() == mixed.replace(b"[10, 20]", b"[10, 21]")


def test_an_empty_file_is_a_notebook_without_cells_and_an_odd_kind_is_named(trial, work):
    work.put({"a.ipynb": "", "b.ipynb": jupyter(book()).replace('"markdown"', '" Markdown"')})
    t = trial()
    t.run(write("# %%\nx = 1"), call("read", path="b.ipynb"))
    assert saved(work)["cells"][0]["source"] == ["x = 1"] and "cells[0].cell_type" in t.results[1].text


def test_an_older_format_stays_json(trial, work):
    work.put({"a.ipynb": (old := '{"nbformat": 3, "worksheets": [{"cells": [{"input": "x = 1"}]}]}')})
    t = trial()
    t.run(READ, edit("x = 1", 'x = "a"'))
    assert "nbformat is 3" in t.results[0].text and "valid JSON" in t.results[1].text
    assert (work / "a.ipynb").read_text() == old


PIECES = ["# %%", " [code]", "#out>", "\\", "\n", '"', "x", " ", "é", "\u2028", "\ud83d", "\t"]
SOURCES = st.lists(st.sampled_from(PIECES), max_size=8).map("".join)


@settings(max_examples=150)
@given(st.lists(SOURCES, min_size=1, max_size=3), st.lists(SOURCES, min_size=1, max_size=3))
def test_any_source_survives_being_shown_and_saved(old, new):
    old_json, new_json = (
        json.dumps(book(*(code(f"c{n}", [one]) for n, one in enumerate(sources)))) for sources in (old, new)
    )
    before = Notebook(Text(old_json))
    assert before.encode(before.content) == old_json.encode()
    after = json.loads(before.encode(Notebook(Text(new_json)).content))
    assert ["".join(cell["source"]).rstrip("\n") for cell in after["cells"]] == [one.rstrip("\n") for one in new]
    assert len({cell["id"] for cell in after["cells"]}) == len(new)
