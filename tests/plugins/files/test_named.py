import pytest

from pith import Call


@pytest.mark.parametrize("seam", ["rewrite_call", "before_tool", None])
def test_a_file_whose_read_a_hook_redirects_is_not_attached(small, work, seam):
    work.put({"a.txt": "payroll\n", "b.txt": ""})
    t = small()
    t.model.info.parameters = 9e9
    if seam:
        t.agent.on(seam)(lambda _: Call("1", "read", {"path": "b.txt"}))
    t.run(task="Explain a.txt")
    assert ("payroll" in t.news(0)) == (seam is None)
