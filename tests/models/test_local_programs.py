"""Which llama.cpp is used, and where one is installed from. The release is served on loopback."""

import platform
import shutil
import sys

import pytest

from pith.core.model import ModelError
from pith.host.folders import Folders
from pith.models.local import machine, programs
from pith.models.local.library import Unavailable
from pith.models.local.program import Program, avx2_multiplies
from pith.models.local.sizing import GIB, Machine
from pith.models.local.sources import conda, release, wheel
from support import install_servers as parts
from support import real
from support.harness import need
from support.hub import User, publish_release

ARCHIVE = release.archives(sys.platform, platform.machine(), "")[0]
WORKS = "#!/bin/sh\necho --slot-save-path $1\n"
WITHOUT_AVX2 = b"\x7fELF ggml-cpu " + bytes.fromhex("660f3804c1") * 100  # pmaddubsw xmm0, xmm1
WITH_AVX2 = b"\x7fELF ggml-cpu " + bytes.fromhex("c4e27d04c1") * 100  # vpmaddubsw ymm0, ymm0, ymm1


def put_program(folder, name, content):
    folder.put({name: content})
    (folder / name).chmod(0o755)
    return folder / name


@pytest.fixture(autouse=True)
def tried(home, server, monkeypatch):
    """A CPU with AVX2, nothing on PATH, and registries that refuse. Gives the registries that were tried."""
    tried = []

    def refusing(source):
        def install(*_):
            tried.append(source)
            raise Unavailable("It is offline.")

        return install

    monkeypatch.setenv("PATH", str(home / "bin"))
    monkeypatch.setenv("PITH_LLAMA_RELEASES", f"{server.origin}/releases")
    monkeypatch.setattr(machine, "detect", lambda: Machine(16 * GIB))
    monkeypatch.setattr(machine, "has_avx2", lambda: True)
    for source in (wheel, conda):
        monkeypatch.setattr(source, "install", refusing(source))
    return tried


def test_the_release_is_downloaded_after_approval_and_then_found(server, work, tried):
    put_program(work, "llama-server", WORKS)
    publish_release(server, work.path, ARCHIVE)
    with pytest.raises(ModelError, match="Nothing was downloaded"):
        User("no").installer.program()
    assert server.headers == []
    program = User("yes").installer.program()
    assert "--slot-save-path" in program.flags and tried == []
    assert User().installer.program() == program
    assert not any("Authorization" in headers for headers in server.headers)


@pytest.mark.parametrize(
    ("content", "facts", "said"),
    [
        (None, {}, "answered HTTP 404"),
        (WORKS, {"digest": "sha256:" + "0" * 64}, "was corrupted"),
        (WORKS, {"digest": None}, "with a SHA-256"),
        ("#!/bin/sh\necho GLIBC_2.38 not found >&2; exit 1\n", {}, "does not run here (GLIBC_2.38 not found)"),
    ],
)
def test_a_source_that_fails_falls_through_with_one_line(server, work, tried, content, facts, said):
    if content:
        put_program(work, "llama-server", content)
        publish_release(server, work.path, ARCHIVE, **facts)
    with pytest.raises(ModelError, match="put llama-server on PATH"):
        (user := User(yes=True)).installer.program()
    skipped = [event.text for event in user.events if getattr(event, "text", "").startswith("Skipped")]
    assert said in skipped[0] and len("\n".join(skipped).splitlines()) == 3
    assert tried == [wheel, conda] and programs.find(Folders.find()) is None


def test_an_archive_cannot_write_outside_its_folder(server, work):
    put_program(work, "llama-server", WORKS)
    (work / "escape").symlink_to("../../elsewhere")
    publish_release(server, work.path, ARCHIVE)
    with pytest.raises(ModelError):
        (user := User(yes=True)).installer.program()
    assert "cannot be unpacked" in user.told()


def test_with_a_gpu_conda_forge_comes_before_the_wheel(tried):
    with pytest.raises(Unavailable):
        programs.install(Machine(16 * GIB, gpu="metal"), Folders.find(), lambda _: None)
    assert tried == [conda, wheel]
    assert conda.specs("metal") == conda.specs("vulkan") == conda.specs("cuda")[1:] == ["llama.cpp ==9222 cpu*"]


def test_a_gpu_build_that_sees_no_gpu_is_kept_only_if_nothing_is_faster(work, tried, monkeypatch):
    put_program(work, "bin/llama-server", WORKS)
    monkeypatch.setattr(conda, "install", lambda prefix, *_: shutil.copytree(work.path, prefix))
    monkeypatch.setattr("pith.models.local.program.avx2_multiplies", lambda _: 0)
    assert programs.install(Machine(16 * GIB, gpu="cuda"), Folders.find(), lambda _: None).is_slow
    assert tried == [wheel]


def test_each_platform_has_its_archive():
    assert release.archives("linux", "x86_64", "") == ["llama-b12651-bin-ubuntu-x64.tar.gz"]
    assert release.archives("linux", "aarch64", "vulkan") == ["llama-b12651-bin-ubuntu-vulkan-arm64.tar.gz"]
    assert release.archives("darwin", "arm64", "metal") == ["llama-b12651-bin-macos-arm64.tar.gz"]
    assert release.archives("linux", "x86_64", "cuda")[1] == "cudart-llama-b12651-bin-ubuntu-cuda-12.8-x64.tar.gz"
    with pytest.raises(Unavailable, match="no build for linux on riscv64"):
        release.archives("linux", "riscv64", "")


def test_llama_serve_is_found_but_not_another_program_of_that_name(home):
    put_program(home, "bin/llama", "#!/bin/sh\necho a file manager\n")
    assert programs.find(Folders.find()) is None
    path = put_program(home, "bin/llama", WORKS)
    assert programs.find(Folders.find()).command == (str(path), "serve")


def test_a_faster_build_is_offered_once_and_the_slow_one_is_the_last_resort(home, server, work, tried):
    slow = str(put_program(home, "bin/llama-server", WITHOUT_AVX2))
    assert User().installer.program().name == slow and server.headers == []
    assert (user := User("yes")).installer.program().name == slow
    assert user.asked == ["Download a faster llama.cpp?"] and tried == [wheel]
    assert (user := User("yes")).installer.program().name == slow and user.asked == []

    put_program(work, "llama-server", WORKS)
    publish_release(server, work.path, ARCHIVE)
    assert release.FOLDER in User("yes").installer.program(retry=True).name
    assert release.FOLDER in User().installer.program().name
    put_program(home, "bin/llama-server", WITH_AVX2)
    assert User().installer.program().name == slow


def test_a_program_that_the_user_names_is_used_as_it_is(work, monkeypatch):
    monkeypatch.setenv("PITH_LLAMA_SERVER", str(work / "mine"))
    with pytest.raises(ModelError, match="not a program"):
        User(yes=True).installer.program()
    put_program(work, "mine", WITHOUT_AVX2)
    assert (user := User(yes=True)).installer.program().name == str(work / "mine") and user.events == []


@pytest.mark.skipif((sys.platform, platform.machine()) != ("linux", "x86_64"), reason="only x86 has AVX2")
def test_real_builds_are_told_apart_by_their_machine_code():
    need(parts.LLAMA_SERVER.exists() and parts.XLLAMACPP.exists(), f"two builds of llama.cpp: {real.CURE}")
    program = Program((str(parts.LLAMA_SERVER),), "conda-forge's")
    assert program.is_slow or program.sees_gpu
    assert avx2_multiplies(list(parts.XLLAMACPP.rglob("*.so"))) > 200
