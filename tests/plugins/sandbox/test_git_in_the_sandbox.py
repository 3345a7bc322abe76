"""Ordinary git changes the repository's config from inside the sandbox. A setting that runs a program does not."""

import os
import shutil

import pytest

from pith.plugins.sandbox.git_config import unsafe_changes


@pytest.fixture
def hub(work):
    work.commit({"sub/a": "1\n", ".gitignore": "hub.git\n"})
    work.git("init", "-q", "--bare", "hub.git")
    work.git("remote", "add", "origin", str(work / "hub.git"))
    work.git("push", "-q", "origin", "main", "main:release")
    return work / "hub.git"


@pytest.mark.parametrize("place", ["top", "subfolder", "worktree"])
def test_ordinary_git(trial, bash, back_end, work, state, hub, place):
    work.git("worktree", "add", "-q", "-b", "side", str(state / "worktrees/p/side"))
    root = {"top": work.path, "subfolder": work / "sub", "worktree": state / "worktrees/p/side"}[place]
    if place != "top":
        hub = shutil.move(hub, root / "hub.git")
        work.git("remote", "set-url", "origin", str(hub))
    t = trial(sandbox=back_end, root=root)
    commands = [
        "git config user.name me && git config user.email me@example.invalid && git commit -q --allow-empty -m mine",
        "git switch -qc topic && git push -qu origin topic && git branch -m renamed",
        f"git remote add backup {hub} && git fetch -q backup && git branch --track copy backup/main",
        "git pack-refs --all && git checkout -q --track origin/release && git remote rename backup spare",
    ]
    for command in commands:
        result = bash(t, command)
        assert result.status == "ok" and "error" not in result.text, result.text
    upstreams = work.git("for-each-ref", "--format=%(refname:short)=%(upstream:short)", "refs/heads").split()
    assert upstreams == ["copy=spare/main", "main=", "release=origin/release", "renamed=origin/topic", "side="]
    assert work.git("-C", str(root), "status", "-sb") == "## release...origin/release\n"
    assert not t.notices("sandbox") and not list((work / ".git").glob("pith-*"))
    assert "PATH" not in t.agent.workspace.shell.exported


def test_a_setting_that_runs_a_program_never_touches_the_config(trial, bash, back_end, work, hub):
    config, t = work / ".git/config", trial(sandbox=back_end)
    before = config.read_bytes(), config.stat().st_ctime_ns
    for words in ("config core.fsmonitor x", "config include.path ../x", "remote add evil 'ext::sh -c x'"):
        result = bash(t, f"git {words}")
        assert result.status == "error" and "This ran in a sandbox" in result.text, result.text
    assert (config.read_bytes(), config.stat().st_ctime_ns) == before


def test_going_around_the_wrapper_leaves_the_config_as_it_was(trial, bash, back_end, work):
    work.commit({"a": ""})
    t = trial(sandbox=back_end)
    bash(t, "git config user.name me")
    bash(t, f"{shutil.which('git')} config core.pager x; echo '[alias]a=!x' >> .git/config")
    settings = work.git("config", "--local", "--list")
    assert "user.name=me" in settings and "pager" not in settings and "alias" not in settings
    if back_end == "landlock":  # which cannot prevent it
        assert "Restored .git/config" in t.notices("sandbox")[-1]
        assert "pager" in (work / ".git/config.rejected").read_text()


def test_a_new_worktree_is_not_taken_for_tampering(trial, bash, back_end, work):
    work.commit({"a": ""})
    t = trial(sandbox=back_end)
    assert bash(t, "git worktree add -q side").status == "ok" and not t.notices("sandbox")
    bash(t, "git worktree add -q other && echo ../../../own > .git/worktrees/other/commondir")
    assert "other/commondir changed" in t.notices("sandbox")[0]


def test_a_new_repository_and_a_nested_one_can_be_set_up(trial, bash, back_end, work):
    t = trial(sandbox=back_end)
    result = bash(t, "git init -q && git remote add o ../x && git init -q in && git -C in config core.pager cat")
    assert result.status == "ok" and work.git("remote") == "o\n" and not t.notices("sandbox")
    assert bash(t, "rm -r $TMPDIR/git-*").status == bash(t, "git remote remove o").status == "ok"
    assert work.git("remote") == "" and os.listdir(work / ".git/refs")


@pytest.mark.parametrize(
    ("old", "new", "keys"),
    [
        ("", '[remote "a"]\nurl=git@host.invalid:a/b\n[remote "b"]\nurl=https://[::1]/b', []),
        ("[core]\npager=less", '[core]\npager=less\n[branch "a.b"]\nremote=.', []),
        ("", '[remote "a"]\nurl=helper://x\nuploadpack=x', ["remote.a.uploadpack", "remote.a.url"]),
        ("", '[branch "a"]\nremote=ext::x\nmergeOptions=-s x', ["branch.a.mergeoptions", "branch.a.remote"]),
        ("[core]\nhooksPath=/dev/null", "", ["core.hookspath"]),
        ("[core]\npager=a\npager=b", "[core]\npager=b\npager=a", ["core.pager"]),
    ],
)
def test_which_changes_are_unsafe(old, new, keys):
    assert unsafe_changes(old.encode(), new.encode()) == keys
