import pytest

from pith import ModelInfo
from pith.plugins.sandbox.backends import available
from pith.testing import ScriptedModel
from support.harness import need


@pytest.fixture
def guided(trial, monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")

    def make(*steps, server="", **options):
        model = ScriptedModel(*steps)
        model.info = ModelInfo("small", local=True, parameters=int(3e9), server=server)
        one = trial(model=model, **options)
        one.model = model
        return one

    return make


@pytest.fixture
def sandboxed():
    need(available("auto") != "none", "a sandbox")
