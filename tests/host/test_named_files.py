"""Which files a task names."""

import pytest

from pith.host.files.named_files import named_files

FILES = [
    "calc.py",
    "Makefile",
    "src/shop/cart.py",
    "src/shop/util.py",
    "src/mail/util.py",
    "src/shop/calc.py",
    "tests/test_cart.py",
    "scripts/test",
    "app/[id]/page.tsx",
    "my notes.txt",
    "cafe\u0301.md",
    "build/out.js",
]


@pytest.fixture
def root(tmp_path):
    root = tmp_path.resolve() / "project"
    for name in FILES:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text("x\n")
    (root / ".gitignore").write_text("build/\n")
    (tmp_path / "outside.txt").write_text("x\n")
    (root / "link.txt").symlink_to(tmp_path / "outside.txt")
    return root


@pytest.mark.parametrize(
    ("task", "expected"),
    [
        ("Fix calc.py.", ["calc.py"]),
        ("cart.py's total is wrong (see ./calc.py), and cart.py is slow", ["src/shop/cart.py", "calc.py"]),
        ("Run `pytest tests/test_cart.py::test_total`", ["tests/test_cart.py"]),
        ('File "ROOT/src/shop/cart.py", line 3', ["src/shop/cart.py"]),
        ("at total (src\\shop\\cart.py:3:7)", ["src/shop/cart.py"]),
        ("See [the cart](src/shop/cart.py#L3) and **calc.py**", ["src/shop/cart.py", "calc.py"]),
        ("util.py is ambiguous", []),
        ("mail/util.py is not", ["src/mail/util.py"]),
        ("add a test to the Makefile", ["Makefile"]),
        ("run scripts/test", ["scripts/test"]),
        ("(app/[id]/page.tsx)", ["app/[id]/page.tsx"]),
        ("It's in 'my notes.txt' and @calc.py", ["my notes.txt", "calc.py"]),
        ("修复cart.py中的错误", ["src/shop/cart.py"]),
        ("caf\u00e9.md", ["cafe\u0301.md"]),
        ("out.js is ignored", []),
        ("build/out.js is named in full", ["build/out.js"]),
        ("../outside.txt link.txt src/shop new.py art.py https://example.com/calc.py", []),
        pytest.param("a\0.py \ud800.py " + "x" * 5000 + ".py", [], id="not paths"),
    ],
)
def test_a_task_names_files(root, task, expected):
    found = named_files(task.replace("ROOT", str(root)), root)
    assert [str(path.relative_to(root)) for path in found] == expected
