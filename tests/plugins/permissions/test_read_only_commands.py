import os
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pith.host.folders import Folders
from pith.host.workspace import Workspace
from pith.plugins.permissions.read_only import analyze
from pith.testing import call

READS = r"""
ls -la
cat a | head -1 2>/dev/null
cat a 2>&1 | tail -n +2
git status --short && git diff --stat; git log --oneline -5
git -C sub --no-pager log -p --format='%h %s' HEAD@{0}
git branch -a; git branch --list 'f*'; git tag; git remote -v; git stash list; git config user.name
git show HEAD:a | wc -l
grep -rn "a.*b$" . --include='*.py' | sort | uniq -c | sort -rn
grep -E 'x|y' a || echo "none: $?"
rg -n -t py 'def \w+\(' sub
find . -name '*.py' -not -path './.git/*' | xargs wc -l
find . -type f \( -name a -o -name b \) -exec grep -l 1 {} \;
find sub -type f -print0 | xargs -0 grep -n x
wc -l $(git ls-files | grep -v test)
cat $(ls)
sed -n '1,5p;/^def /,/^$/p' a
sed -e 's/[a-z]\+/x/g' -e '2d' a
awk -F: '$1 > 0 {print $1}' a
cd sub && cat ../a && ls
(cd sub; ls)
for f in *.txt sub/*; do echo "== $f"; head -2 "$f"; done
if [ -f a ]; then cat a; else echo no; fi
diff <(sort a) <(sort -r a)
echo "$(cat a)" `pwd` $PATH
cat {a,sub/b.py} < a
cat "$PWD/a" "$(pwd)/a" # a comment; touch x
LC_ALL=C sort a > /dev/null
cut -d/ -f1 a | tr / _ | cut -d / -f1
printf '%s\n' a b; date +%F; which ls; command -v git; python3 --version; env
/bin/cat 'a' "sub"/b.py
cat <<'EOF'⏎$(touch x)⏎EOF
ls \⏎  -l
echo 'touch x; $(touch x)'
"""
CHANGES = r"""
ls; touch x
ls & touch x
ls || touch x
ls⏎touch x
ls⏎\⏎touch x
ls $(touch x)
echo "`touch x`"
echo ${y:-$(touch x)}
echo ${y:-`touch x`}
echo $((1 + $(touch x)))
echo \ #; touch x
echo a#;touch x
cat <(touch x)
ls > >(touch x)
cat <<EOF⏎$(touch x)⏎EOF
cat <<EOF⏎`touch x`⏎EOF
cat <<EOF > x⏎a⏎EOF
cat <<EOF | tee x⏎a⏎EOF
cat <<< $(touch x)
echo a >> x
echo a >| x
echo a &> x
echo a >& x
echo a 3<> x
> x
{ ls; } > x
[ a > x ]
[[ -n $(touch x) ]]
test -v 'a[$(touch x)]'
printf -v PATH x
find . 2>/dev/null -delete
find . -de\⏎lete
find . -{delete,print}
find . "-del"'ete'
find . $'-delete'
find . -fprint x
find . -exec touch x ';'
find . -exec cat {} ';' -delete
find . -name -exec cat -delete ';'
find . -exec sort -o x {} +
ls | xargs rm
ls | xargs sort
echo -o x | xargs cat
for f in -delete; do find . $f; done
for f in delete; do find . "-$f"; done
for PATH in .; do ls; done
sort -ro x a
sort --out=x a
sort a -T . --compress-program=sh
uniq a x
uniq - x
xxd a x
tree -o x
sed -ni 1p a
sed --in-place 1d a
sed -n 'w x' a
sed 's/1/2/w x' a
sed 's/1/touch x/e' a
sed '1e touch x' a
sed -e 1p -e 'W x' a
sed -f a a
sed 's/[/]/w x/w x' a
awk '{print > "x"}' a
awk 'BEGIN{system("touch x")}'
awk '{print | "sh"}' a
awk -f a a
rg --pre ./run x
tail -f a
env touch x
command touch x
time touch x
eval ls
bash -c ls
./ls
$CMD a
cat $FILE
PATH=. ls
x=1
export A=1
ls() { touch x; }; ls
alias ls=rm
date -s 2001-01-01
git diff --output=x
git diff --outp=x
git log --ext-diff
git -c core.pager=x log
git grep -Otouch 1
git branch new
git branch -D main
git branch --list -D main
git tag v1
git stash
git remote add o u
git config user.name x
git reflog expire --all
git status --help
git checkout a
cat < /dev/tcp/host.invalid/1
ls 'unclosed
ls )
"""


def cases(text):
    return [line.replace("⏎", "\n") for line in text.strip().split("\n")]


@pytest.fixture
def project(work):
    work.commit({"a": "1\n", "n.txt": "2\n", "sub/b.py": "x\n"})
    return Workspace(work.path, Folders.find())


def test_reading_never_asks_and_works_in_the_sandbox(project, attended):
    t, user = attended()
    assert [command for command in cases(READS) if not analyze(project, command).read_only] == []
    t.run(*(call("bash", command=command) for command in cases(READS)))
    assert [question.detail for question in user.asked] == []
    assert len(t.results) == len(cases(READS))
    assert not [r.text for r in t.results if any(s in r.text for s in ("Read-only", "denied", "in a sandbox", "fatal"))]


def test_whatever_could_write_or_run_is_not_read_only(project):
    odd = ["ls\rtouch x", "ls\x0btouch", "ls " + "&& ls " * 3000 + "&& touch x"]
    assert [command for command in cases(CHANGES) + odd if analyze(project, command).read_only] == []


def test_a_file_named_like_an_option_is_seen_through_a_wildcard(project, work):
    assert analyze(project, "sort *").read_only
    work.put({"-ox": ""})
    assert not analyze(project, "sort *").read_only


def test_a_program_of_the_project_cannot_pose_as_ls(project, work):
    work.put({"bin/ls": "#!/bin/sh\n"})
    (work / "bin/ls").chmod(0o755)
    project.shell.exported["PATH"] = f"bin:{os.environ['PATH']}"
    assert not analyze(project, "ls").read_only
    assert analyze(project, "cat a").read_only


FRAGMENTS = ["echo", "cat", " ", " ", "a", "touch x", ";", "\n", "|", "&&", "'", '"', "\\", "`", "$(", ")", "(", "#"]
FRAGMENTS += ["$", "{", "}", "<", ">", "x", "<<E\n", "<<'E'\n", "\nE\n", "\\\n", "/dev/null", "2", "&", "\t", "=", "\r"]


def test_bash_agrees_that_nothing_changes(project, work):
    before, judged = work.files(), []
    noise = st.lists(st.sampled_from(FRAGMENTS), max_size=4).map("".join)

    @settings(max_examples=300)
    @given(noise, st.sampled_from(["touch x", ">x"]), noise)
    def check(opening, change, closing):
        if analyze(project, command := f"echo {opening}{change}{closing}").read_only:
            judged.append(command)
            subprocess.run(["bash", "-c", command], cwd=work.path, stdin=subprocess.DEVNULL, capture_output=True)
            assert work.files() == before

    check()
    assert len(judged) > 10


OUTSIDE = r"""
cat ../elsewhere/note
cat ~/note
cat $HOME/note
cat < ../elsewhere/note
cat door/note
cat do*/n*
cat sub/../door/../elsewhere/note
cd .. && cat elsewhere/note
false && cd sub; cat ../elsewhere/note
cd sub | cat ../elsewhere/note
grep -f ../elsewhere/note a
grep -f../elsewhere/note a
grep --file=../elsewhere/note a
grep -r needle ..
grep -R needle .
find .. -name note
find . | xargs cat
ls ..
echo ../*
for f in ../elsewhere/*; do cat "$f"; done
git diff a ../elsewhere/note
sed -n 1p ../elsewhere/note
echo $(cat ../elsewhere/note)
"""


def test_reading_outside_the_workspace_asks(project, work, elsewhere, home, attended):
    for folder in (elsewhere, home):
        folder.put({"note": "needle-31\n"})
    (work / "door").symlink_to(elsewhere.path)
    t, user = attended()
    t.run(*(call("bash", command=command) for command in cases(OUTSIDE)))
    assert [question.detail for question in user.asked] == cases(OUTSIDE)


@pytest.mark.parametrize("command", ["grep -r needle .", "rg needle", "git show HEAD", "git grep needle", "cat $(ls)"])
def test_a_search_through_hidden_files_asks(work, attended, bash, command):
    work.commit({"private.key": "needle-31\n", "sub/b.py": "needle-open\n"})
    t, user = attended(deny=["Read(*.key)"])
    assert bash(t, command).status == "denied"
    assert "private.key" in user.asked[0].text
    for harmless in ("grep -r needle sub", "grep -r --include=*.py needle .", "git status", "git log --oneline", "ls"):
        assert bash(t, harmless).status == "ok"
    assert "needle-31" not in str(t.model.requests)


def test_with_nobody_to_ask_such_a_search_is_sent_to_the_grep_tool(work, trial, bash):
    work.put({".pithignore": "*.key\n", "private.key": "needle-31\n"})
    result = bash(trial(), "grep -r needle .")
    assert result.status == "refused" and "grep tool" in result.text


@pytest.mark.parametrize(
    ("key", "asks"),
    [
        ("core.fsmonitor", False),
        ("core.pager", False),
        ("diff.external", True),
        ("filter.f.clean", True),
        ("diff.d.textconv", True),
    ],
)
@pytest.mark.parametrize("where", [".", "inner"])
def test_git_runs_nothing_that_a_repository_names(work, attended, bash, key, asks, where):
    inner = type(work)(work / "inner")
    for folder in (inner, work):
        folder.commit({"a": "1\n", ".gitattributes": "* filter=f diff=d\n"})
        folder.put({"a": "2\n"})
    work.git("-C", where, "config", key, f"touch {work.path}/ran; cat")
    t, user = attended(sandbox="off")
    bash(t, "git status; git diff; git log -p")
    assert not (work / "ran").exists()
    assert bool(user.asked) == asks
