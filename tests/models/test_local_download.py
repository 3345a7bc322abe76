"""The offer and the download, against a stand-in for the hub."""

import pytest

from pith.core.events import State
from pith.core.model import ModelError
from pith.host.folders import Folders
from pith.models.local import library, machine
from pith.models.local.sizing import GIB, Machine
from support.hub import Hub, User, gguf

BIG, MIDDLE, SMALL, SMOL, CHECK = library.catalogue()
MODEL = gguf(tensors=[("weights", 2_000_000)])


@pytest.fixture
def shop(server, monkeypatch):
    monkeypatch.setenv("HF_ENDPOINT", server.origin)
    monkeypatch.setattr(machine, "detect", lambda: Machine(16 * GIB))
    return Hub(server)


def test_nothing_is_fetched_without_approval(shop, cli):
    with pytest.raises(ModelError, match="Nothing was downloaded"):
        User("no").installer.model("local")
    for flags in ([], ["--model", "local:a/b"], ["--yes", "--plan"]):
        done = cli("-p", "Hello", *flags)
        assert done.returncode == 1 and "--yes" in done.stderr
    assert shop.server.headers == []


def test_the_best_model_is_offered_with_its_size_and_then_needs_no_network(shop):
    shop.publish(MIDDLE.repository, {"m-Q4_K_M.gguf": MODEL, "m-Q8_0.gguf": b"no"})
    user = User("yes")
    model = user.installer.model("local")
    assert user.asked == ["Download Qwen3.5-9B (5.7 GB)?"]
    assert (model.name, model.path.read_bytes()) == (MIDDLE.name, MODEL)
    assert user.events[-1] == State("download", {"name": "m-Q4_K_M.gguf", "done": len(MODEL), "total": len(MODEL)})
    assert {headers["User-Agent"] for headers in shop.server.headers} == {"pith"}
    shop.server.headers.clear()
    assert User().installer.model("local") == User().installer.model("local:Qwen3.5-9B") == model
    assert shop.server.headers == []


def test_a_refusal_or_a_full_disk_leads_to_the_next_entry_down(shop):
    shop.refuse(MIDDLE.repository)
    shop.publish(SMALL.repository, {"m-Q4_K_M.gguf": MODEL}, size=10**18)
    shop.refuse(SMOL.repository)
    shop.publish(CHECK.repository, {"m.gguf": MODEL})
    user = User("yes", "yes", "yes")
    assert user.installer.model("local").name == CHECK.name
    assert "refused (HTTP 403)" in user.told() and "of disk" in user.told()
    assert "good only for checking the installation" in user.asked[-1]
    assert len(list(library.models_folder(Folders.find()).iterdir())) == 1


def test_after_one_yes_a_model_that_the_hub_refuses_is_not_offered(shop):
    shop.refuse(MIDDLE.repository)
    shop.refuse(SMALL.repository)
    shop.publish(SMOL.repository, {"m.gguf": MODEL})
    user = User("yes", "yes")
    assert user.installer.model("local").name == SMOL.name
    assert user.asked == ["Download Qwen3.5-9B (5.7 GB)?", "Download SmolLM3-3B (6.2 GB, converted to 1.9 GB)?"]


def test_a_smaller_model_can_be_asked_for(shop):
    shop.publish(SMALL.repository, {"m-Q4_K_M.gguf": MODEL})
    assert User("smaller", "yes").installer.model("local").name == SMALL.name


def test_a_broken_download_goes_on(shop):
    shop.publish("a/b", {"folder/m.gguf": (content := MODEL * 6)})
    shop.drop_after = [11_000_000]
    assert (user := User(yes=True)).installer.model("local:a/b").path.read_bytes() == content
    assert len(shop.ranges) == 2 and 0 == shop.ranges[0] < shop.ranges[1]
    assert [event.value["done"] for event in user.events if isinstance(event, State)] == [shop.ranges[1], len(content)]


def test_a_damaged_download_is_not_kept(shop):
    shop.publish("a/b", {"m.gguf": MODEL}, sha256="0" * 64)
    with pytest.raises(ModelError, match="corrupted"):
        User(yes=True).installer.model("local:a/b")
    assert library.size_of(library.models_folder(Folders.find())) == 0


def test_pull_list_and_remove(shop, cli, home, monkeypatch):
    home.put({"bin/llama-server": "#!/bin/sh\n"})
    (home / "bin/llama-server").chmod(0o755)
    monkeypatch.setenv("PATH", str(home / "bin"), prepend=":")
    shop.publish("a/b", {"m-Q8_0.gguf": MODEL})
    pulled = cli("local", "pull", "a/b:q8_0")
    assert "--model local:a/b:Q8_0" in pulled.stdout and "100% of 2 MB" in pulled.stderr
    assert cli("local", "list").stdout.splitlines()[-1].split() == ["a/b:Q8_0", "2", "MB", "on", "disk"]
    assert "freed 2 MB" in cli("local", "remove", "a/b:Q8_0").stdout
    again = cli("local", "remove", "a/b:Q8_0")
    assert again.returncode == 1 and "not on disk" in again.stderr
