"""When bubblewrap does not work, pith names the cause. A script stands in for bwrap, and a file for the sysctl."""

import os
import sys

import pytest

from pith.host.settings import SettingsError
from pith.plugins.sandbox import backends as sandbox
from pith.plugins.sandbox.backends import bubblewrap
from pith.ui.cli import doctor
from support.harness import need

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="bubblewrap is for Linux")
UBUNTU_ERRORS = ["setting up uid map: Permission denied", "loopback: Failed RTM_NEWADDR: Operation not permitted"]


@pytest.fixture
def machine(elsewhere, monkeypatch):
    need(sandbox.available("landlock") == "landlock", "landlock")

    def make(error, restricted):
        elsewhere.put({"sysctl": f"{int(restricted)}\n"})
        if error:
            elsewhere.put({"bwrap": f"#!/bin/sh\necho 'bwrap: {error}' >&2; exit 1\n"})
            (elsewhere / "bwrap").chmod(0o755)
        monkeypatch.setattr(bubblewrap, "_program", lambda: str(elsewhere / "bwrap"))
        monkeypatch.setattr(bubblewrap, "APPARMOR_SWITCH", elsewhere / "sysctl")
        monkeypatch.setattr(os, "geteuid", lambda: 1000)
        sandbox._probe_error.cache_clear()

    yield make
    sandbox._probe_error.cache_clear()


def diagnosis(capsys, wanted="auto"):
    doctor._check_sandbox(doctor.Report(), wanted)
    return capsys.readouterr().out


@pytest.mark.parametrize("error", UBUNTU_ERRORS)
def test_apparmor_is_named_with_its_cure(machine, trial, capsys, error):
    machine(error, restricted=True)
    t = trial()
    t.run()
    for text in (t.notices("sandbox")[0], said := diagnosis(capsys)):
        assert "AppArmor" in text and "apparmor_parser -r" in text and "git's hooks" in text
        assert "install bubblewrap" not in text
    assert said.startswith("warn") and diagnosis(capsys, "bubblewrap").startswith("FAIL")
    with pytest.raises(SettingsError, match="AppArmor"):
        trial(sandbox="bubblewrap")


def test_another_failure_is_quoted(machine, capsys):
    machine("Creating new namespace failed: Operation not permitted", restricted=False)
    said = diagnosis(capsys)
    assert "Creating new namespace failed" in said and "AppArmor" not in said


@pytest.mark.parametrize("restricted", [False, True])
def test_a_missing_bubblewrap_comes_with_every_step_that_it_needs(machine, capsys, restricted):
    machine(None, restricted)
    said = diagnosis(capsys)
    assert "bubblewrap is not installed" in said and ("apparmor_parser" in said) == restricted
