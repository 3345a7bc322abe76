import shutil
import signal

import pytest

from pith import SettingsError
from pith.testing import call
from support.harness import Folder, wait_for


@pytest.fixture
def repo(work):
    work.commit({"a": "1\n", "sub/b": "1\n", ".gitignore": "*.db\n"})
    return work


def bash(command):
    return call("bash", command=command)


def finish(t, *steps, **options):
    t.run(*steps, **options)
    t.agent.close()
    return t


def test_the_result_is_committed_and_the_checkout_is_left_alone(trial, repo):
    repo.put({"a": "mine\n", "untracked": "x"})
    repo.git("add", "a")
    before = repo.files(), repo.git("status", "--porcelain"), repo.git("rev-parse", "HEAD")
    t = finish(trial(worktree="fix"), bash("echo 2 >> a; echo new > c; rm sub/b"), task="Count to two.\nThanks.")
    assert (repo.files(), repo.git("status", "--porcelain"), repo.git("rev-parse", "HEAD")) == before
    assert repo.git("show", "pith/fix:a") == "1\n2\n"
    assert repo.git("show", "--name-status", "--format=%s", "pith/fix").split("\n")[:5] == [
        *("Count to two.", "", "M\ta", "A\tc", "D\tsub/b")
    ]
    assert "Your uncommitted changes are not in it" in t.notices("worktree")[0]
    assert "git merge pith/fix" in t.notices("worktree")[-1]
    assert t.agent.workspace.root.is_dir()


def test_it_commits_with_no_identity_and_with_the_users_own(trial, repo):
    repo.git("config", "user.useConfigOnly", "true")
    finish(trial(worktree="one"), bash("echo 2 > a"))
    repo.git("config", "user.name", "A User")
    repo.git("config", "user.email", "user@example.invalid")
    finish(trial(worktree="two"), bash("echo 2 > a"))
    assert [repo.git("log", "-1", "--format=%an", f"pith/{name}") for name in ("one", "two")] == ["pith\n", "A User\n"]


def test_an_unchanged_worktree_is_removed_with_its_branch(trial, repo):
    t = finish(trial(worktree="look"), bash("mkdir __pycache__; touch __pycache__/a.pyc"))
    assert not t.agent.workspace.root.exists()
    assert repo.git("branch", "--format=%(refname:short)") == "main\n"
    assert repo.git("worktree", "list").count("\n") == 1


@pytest.mark.parametrize(
    "command",
    [
        "echo precious > data.db",
        "git checkout -q --detach && echo 2 > a",
        "git checkout -q --detach && git -c user.name=m -c user.email=m@example.invalid commit -q --allow-empty -m x",
    ],
)
def test_work_that_is_not_on_the_branch_keeps_the_worktree(trial, repo, command):
    t = finish(trial(worktree="keep"), bash(command))
    assert t.results[0].status == "ok"
    assert t.agent.workspace.root.is_dir()
    assert repo.git("rev-parse", "pith/keep") == repo.git("rev-parse", "main")


def test_a_later_look_does_not_remove_earlier_work(trial, repo):
    finish(trial(worktree="fix"), bash("echo 2 > a"))
    t = finish(trial(worktree="fix"), call("read", path="a"))
    assert "2" in t.results[0].text
    assert t.agent.workspace.root.is_dir()


def test_a_resumed_session_goes_back_to_its_worktree_unasked(trial, repo):
    first = finish(trial(worktree="fix"), bash("echo 2 > a"))
    shutil.rmtree(first.agent.workspace.root)
    again = finish(trial(resume="latest"), bash("echo 3 >> a"))
    assert repo.git("show", "pith/fix:a") == "2\n3\n"
    assert (repo / "a").read_text() == "1\n"
    assert again.model.requests[0].system == first.model.requests[0].system


def test_continue_takes_the_latest_session_of_the_named_worktree(trial, repo):
    wanted = finish(trial(worktree="one"), bash("echo 2 > a"))
    finish(trial(worktree="two"), bash("echo 3 > a"))
    assert trial(worktree="one", resume="latest").agent.journal.id == wanted.agent.journal.id


def test_a_session_that_moves_into_a_worktree_is_told(trial, repo):
    session = finish(trial()).agent.journal.id
    t = finish(trial(worktree="fix", resume=session))
    assert f"The workspace is now {t.agent.workspace.root}" in t.news(0)


def test_from_a_subfolder_it_works_in_that_subfolder(trial, repo):
    finish(trial(worktree="deep/er", root=repo / "sub"), bash("echo 2 > b"))
    assert repo.git("show", "pith/deep/er:sub/b") == "2\n"


def test_a_subfolder_that_is_a_link_on_the_branch_does_not_become_the_workspace(trial, repo, home):
    repo.git("checkout", "-qb", "pith/fix")
    repo.git("rm", "-qr", "sub")
    (repo / "sub").symlink_to(home.path)
    repo.git("add", "sub")
    repo.git("commit", "-qm", "link")
    repo.git("checkout", "-q", "main")
    with pytest.raises(SettingsError, match="is a link"):
        trial(worktree="fix", root=repo / "sub")


def test_project_settings_come_from_the_checkout(trial, repo):
    repo.put({".pith/config.toml": "max_steps = 7\n"})
    assert trial(worktree="fix", trust=True).agent.settings.max_steps == 7


def test_no_hook_of_the_repository_runs(trial, repo, tmp_path):
    for name in ("post-checkout", "pre-commit", "post-commit", "reference-transaction"):
        repo.put({f".git/hooks/{name}": f"#!/bin/sh\ntouch {tmp_path}/ran\n"})
        (repo / f".git/hooks/{name}").chmod(0o755)
    finish(trial(worktree="fix"), call("write", path="c", content="new"))
    assert repo.git("show", "pith/fix:c") == "new"
    assert not (tmp_path / "ran").exists()


def test_a_worktree_that_points_elsewhere_commits_nowhere(trial, repo, tmp_path):
    other = Folder(tmp_path / "other")
    other.commit({"z": "1"})
    other.git("checkout", "-qb", "pith/fix")
    t = trial(worktree="fix")
    Folder(t.agent.workspace.root).put({".git": f"gitdir: {other / '.git'}\n", "a": "2"})
    finish(t)
    assert other.git("rev-list", "--count", "HEAD") == "1\n"
    assert "no longer a worktree" in t.notices("worktree")[1]
    assert (t.agent.workspace.root / "a").read_text() == "2"


def test_two_piths_cannot_share_one(trial, repo):
    trial(worktree="fix")
    with pytest.raises(SettingsError, match="Another pith is using the worktree fix"):
        trial(worktree="fix")


@pytest.mark.parametrize("name", ["", "../out", "-b", "a b", "x.lock", "a..b", "a/", "/a", "a@{1}", "x" * 300])
def test_a_bad_name_is_refused(trial, repo, name):
    with pytest.raises(SettingsError, match="cannot name a worktree"):
        trial(worktree=name)


def test_outside_a_repository_and_before_a_commit_it_says_why(cli, work):
    outside = cli.run(flags=("--worktree", "x"))
    work.git("init", "-q")
    empty = cli.run(flags=("--worktree", "x"))
    assert (outside.returncode, empty.returncode) == (2, 2)
    assert "is not in one" in outside.stderr
    assert "has none yet" in empty.stderr


def test_an_interrupted_run_commits_what_it_has(cli, repo, state):
    process = cli.start(bash("echo 2 > a; touch begun; sleep 600"), flags=("--yes", "--worktree", "fix"))
    wait_for(lambda: list(state.path.glob("worktrees/*/fix/begun")))
    process.send_signal(signal.SIGINT)
    assert cli.finish(process).returncode == 130
    assert repo.git("show", "pith/fix:a") == "2\n"
    assert repo.git("log", "-1", "--format=%s", "pith/fix") == "Unfinished: Do the task.\n"
