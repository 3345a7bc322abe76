"""The guards on writes, the syntax check and the linter."""

import json

import pytest

from pith.testing import call

MODULE = "".join(f"def f{n}():\n    return {n}\n\n\n" for n in range(30))
FIRST = "def f0():\n    return -1\n\n\n"


def rewrite(one, work, old, new, name="m.py"):
    work.put({name: old})
    one.run(call("read", path=name), call("write", path=name, content=new))
    return work.files()[name].decode()


@pytest.mark.parametrize(
    "line",
    [
        "# ... rest of the file unchanged ...",
        "// ... existing code ...",
        "    # (rest of the functions remain the same)",
        "/* remaining methods omitted for brevity */",
        "<!-- rest of the content goes here -->",
        "{/* ...other components stay the same */}",
        "# Keep existing implementation",
        "# f1 to f29 are unchanged",
        "# ...",
        "...  # same as before",
        "pass  # existing code here",
        "[rest of file]",
        "... (previous code)",
    ],
)
def test_a_placeholder_never_replaces_code(trial, work, line):
    one = trial(profile="large")
    assert rewrite(one, work, MODULE, f"{FIRST}{line}\n") == MODULE
    assert one.notices("elision_guard")


@pytest.mark.parametrize(("new", "guard"), [(FIRST + "# rest unchanged\n", "elision_guard"), (FIRST, "shrink_guard")])
def test_the_edit_that_is_shown_instead_works(small, work, new, guard):
    one = small()
    assert rewrite(one, work, MODULE, new) == MODULE
    assert one.notices(guard)
    one.run(call("edit", **json.loads(one.news().rpartition("\n")[2])))
    assert work.files()["m.py"].decode() == MODULE.replace("return 0", "return -1")


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("def f0():\n    pass\n", MODULE),
        ("".join(f'def f{n}():\n    """Do it.\n\n    Really.\n    """\n    pass\n' for n in range(12)), FIRST),
        ("# Write your solution here, and keep it short.\n" * 40, FIRST),
        (MODULE, MODULE + "# The rest of the file is unchanged.\n"),
        (MODULE, MODULE.replace("f", "g") + "# Sort the rest of the items by name\n"),
        (MODULE, MODULE.replace("return", "yield") + "# Leave the other items unchanged\nx = 1\n"),
        ("# ... existing code ...\n" + MODULE, "# ... existing code ...\n" + MODULE.replace("return", "yield")),
        (MODULE, MODULE[: len(MODULE) * 2 // 3].rpartition("def")[0]),
        (MODULE, "# Other functions\n" + MODULE.replace("return", "yield")),
        (MODULE, MODULE.replace("return 1\n", "...\n")),
    ],
)
def test_an_honest_rewrite_goes_through(small, work, old, new):
    assert rewrite(small(), work, old, new) == new


BRANCH = "    else:\n        x.b = x.b\n        x.c = x.c\n"


@pytest.mark.parametrize(
    "comment",
    [
        "Otherwise the values are unchanged.",
        "The values are unchanged.",
        "Other fields stay the same.",
        "All other keys remain unchanged",
        "Everything else is passed through unchanged",
        "Existing files are left as is",
        "Empty lines are omitted",
        "On failure the original list is unmodified",
        "If the header is missing, the rest of the file is unchanged",
        "This function leaves its input unchanged",
        "No change needed",
        "Keep existing settings",
    ],
)
def test_a_comment_that_describes_behaviour_may_replace_dead_code(work, small, comment):
    work.put({"a.py": f"def f(x):\n    if x.a:\n        x.b = 1\n{BRANCH}"})
    small().run(call("edit", path="a.py", old_string=BRANCH, new_string=f"    # {comment}\n"))
    assert comment in work.files()["a.py"].decode()


@pytest.mark.parametrize(
    ("name", "old", "comment"),
    [
        ("a.py", BRANCH, "rest unchanged"),
        ("a.py", BRANCH, "The rest of the function stays the same."),
        ("a.py", BRANCH, "rest of the while loop unchanged"),
        ("a.py", BRANCH, "... other branches unchanged"),
        ("a.py", BRANCH, "existing logic"),
        ("a.py", "    name: str\n    age: int\n", "Other fields stay the same."),
        ("a.py", "def load():\n    return 1\n", "load() is unchanged"),
        ("a.py", "".join(f"total += {n}\n" for n in range(12)), "Everything else is unchanged"),
        ("a.toml", "a = 1\nb = 2\n", "Keep existing settings"),
    ],
)
def test_a_comment_that_stands_for_the_lines_it_replaces_is_refused(work, small, name, old, comment):
    work.put({name: old})
    small().run(call("edit", path=name, old_string=old, new_string=f"# {comment}\n"))
    assert work.files()[name].decode() == old


def test_new_code_does_not_hide_a_placeholder(small, work):
    assert rewrite(small(), work, MODULE, "# ... existing code ...\n" + MODULE.replace("f", "g") * 2) == MODULE


def test_an_edit_cannot_elide_either(small, work):
    work.put({"m.py": MODULE})
    small().run(call("edit", path="m.py", old_string=MODULE[:100], new_string=FIRST + "# ... existing code ...\n"))
    assert work.files()["m.py"].decode() == MODULE


def test_a_refusal_quotes_nothing_that_was_not_read(small, work):
    work.put({"m.py": MODULE})
    one = small()
    one.run(call("write", path="m.py", content=FIRST))
    assert "have not read it" in one.news()
    assert "return 0" not in one.news()


def test_strict_write_refuses_every_overwrite(trial, work):
    one = trial(profile="large", strict_write=True)
    assert rewrite(one, work, "x = 1\n", "x = 2\n") == "x = 1\n"
    assert "edit" in one.news()
    assert one.notices("overwrite_guard")
    one.run(call("write", path="new.py", content="x"))
    assert work.files()["new.py"] == b"x"


@pytest.mark.parametrize(
    ("name", "sound", "broken"),
    [
        ("a.py", "def f():\n    return 1\n", "def f():\n    return (1\n"),
        ("b.py", "type A = int\ndef f[T](x: T): ...\n", "x = 1\nreturn x\n"),
        ("a.js", "function f() {\n  return <a b={1} />;\n}\n", "function f() {\n  return (1;\n}\n"),
        ("a.ts", "let a: number = 1;\n", "\nlet a: = 1;\n"),
        ("a.go", "package a\nfunc f() {}", "package a\nfunc f( {}\n"),
        ("a.rs", "fn f() -> i32 { 1 }\n", "\nfn f() { let x = 1 let y = 2; }\n"),
        ("A.java", "class A { int x; }\n", "class A {\n int x }\n"),
        ("a.c", "int f(void) { return 1; }\n", "int f(void) {\n return 1 }\n"),
        ("a.cpp", "template <class T> T f(T a) { return a; }\n", "int f() {\n return (1; }\n"),
        ("b.c", "int x = 1;\n", "int f(void) {\n int x = 1\n return x;\n}\n"),
        ("c.c", 'char *s = "}";\n', '\nchar *s = "open;\n'),
        ("a.h", "API int f(void);\n", "API int f(void);\nAPI int g(void;\n"),
        ("b.ts", 'export type * from "a";\n', 'export type * from "a";\nfunction f() {\n  return 1;\n'),
        ("b.js", "let a = 1;\n", "\nconst a = ;\n"),
        ("c.js", "let a = '}';\n", "\nconst a = 'open;\n"),
        ("a.rb", "def f\n  1\nend\n", "\ndef f\n  1\n"),
        ("a.sh", "case $1 in @(a|b)) touch ran;; esac\n", "touch ran\nif true; fi\n"),
        ("a.json", '{"a": 1}', '{"a": 1\n"b": 2}'),
        ("tsconfig.json", '{"a": "//", // why\n}', '{"a": 1\n"b": 2}'),
        ("a.toml", "a = 1\n", "a = 1\nb = \n"),
        ("a.yaml", "a: !Ref b\n---\nc: [1]\n", "a: 1\n b: 2\n"),
    ],
)
def test_a_new_syntax_error_is_reported_with_its_line(trial, work, name, sound, broken):
    one = trial(profile="large")
    one.run(call("write", path=name, content=sound), call("write", path=name, content=broken))
    assert "syntax" not in one.news(1)
    assert f"syntax error in {name}" in one.news(2)
    assert "line 2: " in one.news(2)
    assert work.files() == {name: broken.encode()}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.ts", 'export type * from "./a";\nexport type * as b from "./b";\nconst r = /[(\']/, s = `${r}(`;\n'),
        ("b.ts", 'import defer * as a from "a";\ninterface A<in out T> { x: T }\nfor (using x of xs) {}\n'),
        ("a.tsx", 'export type * from "./a";\nconst A = () => <p a="x&y">Tom & Ann\'s :) list</p>;\n'),
        ("a.js", "// @flow\nfunction f(a: ?number, b: {| c: string |}): Array<string> { return ['(']; }\n"),
        ("a.h", "MYLIB_API int f(void);\nclass MYLIB_API A { Q_OBJECT\n public slots: void g(B b = {}); };\n"),
        ("b.h", '#ifdef __cplusplus\nextern "C" {\n#endif\nint f(void) NOTHROW;\n#ifdef __cplusplus\n}\n#endif\n'),
        ("c.h", "@interface A : NSObject\n- (void)run:(int)times;\n@end\n"),
        ("a.c", "EXPORT int CALL f(void) {\n each(a, b) { g(va_arg(a, char *), '('); }\n UNUSED(a)\n return 1;\n}\n"),
        ("b.c", "#if A\nint f(int a) {\n#else\nint f(void) {\n#endif\n return 1;\n}\n#if 0\nold {\n#endif\n"),
        (
            "a.cpp",
            'export module a;\nimport std;\nauto s = R"x(")x";\nint f(this A& a) { if consteval { return 1\'0; } }\n',
        ),
        (
            "a.rs",
            "unsafe extern \"C\" { pub safe fn f(); }\nmacro m($a:expr) { $a }\nfn g(x: &'a u8) { become h('('); }\n",
        ),
        ("a.go", "package a\ntype S struct{}\nfunc (S) M[T any](t T) *int { return new(1 + 2) }\n"),
        (
            "A.java",
            "import module java.base;\nclass A { void f(Object o) { switch (o) { case p.B(int _), C _ -> g(); } } }\n",
        ),
        ("a.rb", 'def f(a)\n  a\n    && g(%w[( b], :"c")\nend\n'),
        ("a.py", "class Box[T = list[int]]:\n    def f[U: int = int](self): ...\n"),
        (".vscode/mcp.json", '{\n// why\n"a": 1,\n}\n'),
    ],
)
def test_valid_code_that_the_parser_does_not_know_is_no_error(trial, name, text):
    one = trial(profile="large")
    one.run(call("write", path=name, content=text))
    assert (one.results[0].status, one.notices("syntax_check")) == ("ok", [])


@pytest.mark.parametrize(("name", "old"), [("a.py", "x = 1\ny = (\n"), ("a.c", "int x = 1;\nint f( {\n")])
def test_an_old_error_is_not_reported_though_it_moves(small, work, name, old):
    work.put({name: old})
    one = small()
    one.run(call("edit", path=name, old_string="x = 1", new_string="x = 2" + ";\n" * (name == "a.c") + "\n\nx = 3"))
    assert one.results[0].status == "ok"
    assert not one.notices("syntax_check")


def test_a_change_by_a_command_is_checked_too(small, work):
    work.put({"a.py": "x = 1\n"})
    one = small()
    one.run(call("bash", command="echo 'y = (' >> a.py"))
    assert "syntax error in a.py" in one.news()


def test_the_linter_runs_on_the_changed_file_from_the_root(trial, work):
    one = trial(profile="large", lint={"*.txt": "! grep -Hn TODO {file}"})
    files = (("it's.txt", "TODO\n"), ("b.txt", "fine\n"), ("c.md", "TODO\n"))
    one.run(call("bash", command="mkdir sub; cd sub"), *(call("write", path=p, content=c) for p, c in files))
    assert "sub/it's.txt:1:TODO" in one.news(2)
    assert len(one.notices("lint")) == 1
    assert one.agent.workspace.shell.cwd == work / "sub"


def test_a_missing_linter_is_the_users_concern(small):
    one = small(lint="no-such-linter {file}")
    one.run(call("write", path="a", content="x"), call("write", path="b", content="x"))
    assert "linter" not in one.news(1)
    assert ["command not found" in text for text in one.notices("lint")] == [True]
