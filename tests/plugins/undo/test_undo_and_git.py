"""After undo, git is either back in step with the files, or the report says what stays."""

import pytest

from pith.core.events import Answer
from pith.testing import call
from support.harness import Folder

COMMIT = "git commit -qam 'Change a'"


def bash(command):
    return call("bash", command=command)


@pytest.fixture(autouse=True)
def repository(work):
    work.commit({"a": "1\n", "b": "1\n"})
    work.git("config", "user.name", "test")
    work.git("config", "user.email", "test@example.invalid")


def state(work):
    return work.files(), *(work.git(*words.split()) for words in ("status -sb", "log --format=%H", "stash list"))


@pytest.mark.parametrize("command", ["git stash pop", "git stash drop", "git stash clear", "git stash pop; rm a"])
def test_a_stash_that_the_turn_dropped_comes_back(trial, work, pith, command):
    for text in ("older work\n", "a day of work\n"):
        work.put({"a": text})
        work.git("stash", "push", "-qm", text.strip())
    before = state(work)
    trial().run(bash(command))
    code, said = pith("undo")
    assert (code, state(work)) == (0, before)
    assert 'restored the stash "On main: a day of work"' in said


def test_popped_work_is_kept_if_its_stash_cannot_come_back(trial, work, pith):
    work.put({"a": "a day of work\n"})
    work.git("stash", "-q")
    trial().run(bash("git stash pop"))
    work.git("prune")
    assert (pith("undo")[0], work.files()["a"]) == (1, b"a day of work\n")


def test_undo_offers_to_take_back_the_turns_commits(trial, work, pith):
    before = state(work)
    trial().run(bash(f"echo 2 > a; {COMMIT}"), bash(f"echo 3 > a; {COMMIT}"))
    after = state(work)
    said = pith("undo")[1]
    assert f'branch main is at {after[2][:7]} "Change a"; it was at {before[2][:7]} "start"' in said
    assert ("pith undo --commits" in said, state(work)[2]) == (True, after[2])
    assert (pith("undo", "--commits")[0], state(work)) == (0, before)
    assert (pith("redo")[0], state(work)) == (0, after)


def test_a_turn_that_only_commits_is_not_passed_over(trial, work, pith):
    session = trial()
    session.run(bash("echo 2 > a"), task="One.")
    before = state(work)
    session.run(bash(COMMIT), task="Commit.")
    code, said = pith("undo")
    assert (code, said.splitlines()[0], work.files()["a"]) == (1, "Cannot undo: Commit.", b"2\n")
    assert (pith("undo", "--commits")[0], state(work)) == (0, before)


@pytest.mark.parametrize(("option", "commits"), [("yes", 1), ("no", 2)])
def test_slash_undo_asks_and_spares_what_the_user_staged(trial, work, slash, option, commits):
    session = trial(on_question=lambda _: Answer(option))
    session.run(bash(f"echo 2 > a; {COMMIT}"))
    work.put({"b": "staged\n"})
    work.git("add", "b")
    slash(session, "/undo")
    assert (work.git("rev-list", "--count", "HEAD"), work.git("show", ":b")) == (f"{commits}\n", "staged\n")


@pytest.mark.parametrize(
    "later", ["update-ref refs/remotes/origin/main HEAD", "tag v1", "commit -q --allow-empty -m mine"]
)
def test_a_commit_that_was_pushed_or_built_on_stays(trial, work, pith, later):
    trial().run(bash(f"echo 2 > a; {COMMIT}"))
    work.git(*later.split())
    commits = state(work)[2]
    said = pith("undo", "--commits")[1]
    assert (state(work)[2], "branch main is at" in said, "--commits" in said) == (commits, True, False)


STAYS = {
    "git checkout -q old": "HEAD is on old; it was on main.",
    "git checkout -q --detach old": "HEAD is detached at",
    "git checkout -qb new": "HEAD is on new; it was on main.",
    "git reset -q --hard old": '"start"; it was at',
    "git commit -q --amend -m Reworded": '"Reworded"; it was at',
    "git merge -q ahead": '"Ahead"; it was at',
    "git branch -D old": "branch old is deleted; it was at",
    "git tag v1": "tag v1 is at",
    "git stash -q": "is new",
    "git mv a c": "the index has changed",
}


@pytest.mark.parametrize(("command", "stays"), STAYS.items())
def test_what_stays_in_git_is_said(trial, work, pith, command, stays):
    work.git("branch", "old")
    work.put({"a": "2\n"})
    work.git("commit", "-qam", "Second")
    work.git("branch", "ahead", work.git("commit-tree", "-p", "HEAD", "-m", "Ahead", "HEAD^{tree}").strip())
    work.put({"b": "unsaved work\n"})
    files = work.files()
    trial().run(bash(command), task="Two.")
    said = pith("undo")[1]
    assert (work.files(), "--commits" in said) == (files, False)
    assert "Two." in said and stays in said


@pytest.mark.parametrize("start", [[], ["--detach"]], ids=["on a branch", "detached"])
def test_the_advice_after_a_checkout_puts_git_back_in_step(trial, work, pith, start):
    work.git("branch", "old")
    work.put({"a": "2\n"})
    work.git("commit", "-qam", "Second")
    work.git("checkout", "-q", *start, "main")
    before = state(work)
    trial().run(bash("git checkout -q old"))
    for command in pith("undo")[1].partition("as they are: ")[2].splitlines()[0].split(" && "):
        work.git(*command.split()[1:])
    assert state(work) == before


def test_a_commit_in_a_nested_repository_is_named_and_taken_back(trial, work, pith):
    inner = Folder(work / "inner")
    inner.commit({"a": "1\n"})
    before = state(inner)
    trial().run(bash("cd inner; echo 2 > a; git -c user.name=t -c user.email=t@example.invalid commit -qam Inner"))
    assert "in inner: branch main is at" in pith("undo")[1]
    pith("undo", "--commits")
    assert state(inner) == before


def test_a_rollback_takes_back_the_attempts_commit_and_restores_its_stash(trial, work):
    work.put({"a": "a day of work\n"})
    work.git("stash", "-q")
    before = state(work)
    session = trial(verify="false", attempts=3, verify_rounds=0)
    session.run(*[bash(f"git stash pop; {COMMIT}"), "done"] * 2)
    assert state(work) == before
    assert not [text for text in session.notices("attempts") if "Not rolled back" in text]
