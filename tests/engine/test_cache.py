"""Whatever state the cache is in, compiled code gives the same numbers."""

import multiprocessing
import os
import random
import stat
from importlib.util import find_spec
from pathlib import Path

import pytest
import torch

from tom_bench.kernels import cpu, libraries
from tom_bench.tracing import cache, fallback, workspace

NAME, FILES = cache.key("entry"), {"first": b"abc" * 20, "deep/second": b"defg" * 20}
needs_halide = pytest.mark.skipif(not find_spec("halide"), reason="Halide has no wheel for this platform")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv(cache.VARIABLE, str(tmp_path / "cache"))
    monkeypatch.setattr(fallback, "_verdicts", {})
    return tmp_path / "cache"


def test_an_entry_is_read_whole_or_not_at_all_whichever_byte_is_damaged(folder):
    cache.write(NAME, FILES)
    assert cache.read(NAME) == FILES
    sound, draw = (path := folder / f"{NAME}.zip").read_bytes(), random.Random(0)
    for at in range(len(sound)):
        flipped = sound[:at] + bytes([sound[at] ^ 1 << draw.randrange(8)]) + sound[at + 1 :]
        for damaged in (sound[:at], flipped):
            path.write_bytes(damaged)
            assert cache.read(NAME) in ({}, FILES)


def test_an_entry_under_another_name_is_not_read(folder):
    cache.write(NAME, FILES)
    (folder / f"{NAME}.zip").rename(folder / f"{cache.key('other')}.zip")
    assert cache.read(cache.key("other")) == {}


def test_another_kind_of_processor_has_other_entries(monkeypatch):
    monkeypatch.setattr(cache, "_machine", lambda: ["one without AVX-512"])
    assert cache.key("entry") != NAME


@pytest.mark.parametrize("opened", ["folder", "entry", "owner"])
def test_nothing_is_read_that_another_user_could_have_written(folder, monkeypatch, opened):
    cache.write(NAME, FILES)
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700
    if opened == "owner":
        monkeypatch.setattr(os, "geteuid", lambda: folder.stat().st_uid + 1)
    else:
        (folder if opened == "folder" else folder / f"{NAME}.zip").chmod(0o770)
    assert cache.read(NAME) == {}


def test_the_entries_used_longest_ago_make_room_and_other_files_stay(folder, monkeypatch):
    monkeypatch.setattr(cache, "MOST_BYTES", 35_000)
    names = [cache.key(number) for number in range(4)]
    for age, name in enumerate(names[:3]):
        cache.write(name, {"file": bytes(10_000)})
        os.utime(folder / f"{name}.zip", (age, age))
    (folder / "thesis.zip").write_bytes(bytes(50_000))
    cache.read(names[0])
    cache.write(names[3], {"file": bytes(10_000)})
    assert {path.stem for path in folder.iterdir()} == {*names, "thesis"} - {names[1]}


def write_and_read(number):
    mine = {"file": bytes([number]) * 100_000}
    seen = set()
    for _ in range(20):
        cache.write(NAME, mine)
        seen.add((len(content := cache.read(NAME)["file"]), len(set(content))))
    return seen


def test_commands_that_share_an_entry_each_read_a_whole_one():
    with multiprocessing.get_context("fork").Pool(3) as pool:
        assert pool.map(write_and_read, range(3)) == [{(100_000, 1)}] * 3


def test_a_process_that_never_finishes_an_entry_holds_nobody_up_for_ever(monkeypatch):
    monkeypatch.setattr(cache, "WAIT_SECONDS", 0.01)
    with cache.claimed(NAME) as first, cache.claimed(NAME) as second:
        assert (first, second) == (True, False)


def inductors_work(name):
    """In place of Inductor: whether its library had to be built, and what the library then holds."""
    workspace._folder.cache_clear()
    with workspace.cached_as(name):
        library = Path(os.environ["TORCHINDUCTOR_CACHE_DIR"], "ab", "kernel.so")
        if built := not library.exists():
            library.parent.mkdir()
            library.write_bytes(b"machine code")
        return built, library.read_bytes()


def test_inductor_gets_its_files_back_only_if_they_are_sound(folder):
    assert [inductors_work(NAME)[0] for _ in range(2)] == [True, False]
    entry = folder / f"{NAME}.zip"
    entry.write_bytes(entry.read_bytes().replace(b"machine code", b"machine kode"))
    assert [inductors_work(NAME) for _ in range(2)] == [(True, b"machine code"), (False, b"machine code")]


def test_the_folder_of_a_killed_compiler_is_removed_and_that_of_a_live_one_is_not(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    live, dead = workspace._folder.__wrapped__(0), tmp_path / f"{workspace._PREFIX}dead"
    dead.mkdir()
    for each in (live, dead):
        os.utime(each, (0, 0))
    workspace._remove_abandoned()
    assert live.exists() and not dead.exists()


@pytest.fixture
def layer(monkeypatch):
    """Builds a kernel as a new process would. Gives its result, and how many libraries had to be compiled."""
    from tom_bench.kernels.halide_build import Pipeline

    torch.manual_seed(0)
    given, emitted, emit = (
        [torch.randn(1, 3, 70), torch.randn(1, 2, 3), torch.randn(1, 2, 1)],
        [],
        Pipeline.emit,
    )
    monkeypatch.setattr(Pipeline, "emit", lambda *arguments: emitted.append(emit(*arguments)))

    def run():
        emitted.clear()
        made = torch.zeros(1, 2, 70)
        cpu._build("halide_mlp.forward", given, [made], [False])(*given, made)
        torch.testing.assert_close(made, given[1] @ given[0] + given[2])
        return made.tolist(), len(emitted)

    return run


def refuse(*_):
    raise OSError(30, "Read-only file system")


@needs_halide
def test_a_kernel_is_the_same_in_any_state_of_the_cache(layer, folder, monkeypatch, capfd):
    first, _ = layer()
    assert layer() == (first, 0)
    for entry in folder.iterdir():
        entry.write_bytes(entry.read_bytes()[:-3000])
    assert [layer(), layer()] == [(first, 1), (first, 0)]
    # Permissions would not stop the superuser, as whom containers run tests.
    monkeypatch.setattr("tom_bench.tracing.cache.os.fdopen", refuse)
    monkeypatch.setattr("tom_bench.tracing.cache.os.utime", refuse)
    assert layer() == (first, 0)
    monkeypatch.setattr(libraries, "_definitions", lambda: ["after an upgrade"])
    assert [layer(), layer()] == [(first, 1), (first, 1)]
    monkeypatch.setenv("CXX", "absent")
    assert layer() == (first, 0)
    assert not capfd.readouterr().out
    monkeypatch.setenv(cache.VARIABLE, f"{__file__}/cache")
    assert layer() == (first, 0)
    assert capfd.readouterr().out.count(cache.VARIABLE) == 1
