import pytest


@pytest.fixture(autouse=True)
def _no_other_host(only_loopback):
    """No test here can reach another machine."""
