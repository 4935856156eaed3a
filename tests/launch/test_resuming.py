import errno
import os
import shutil
import signal
from pathlib import Path

import pytest
import torch

import tom_bench
from tom_bench.store.folder import RECORD, Store, write
from tom_bench.store.formats import FORMAT
from tom_bench.training.modes import Mode
from tom_bench.training.trainer import Trainer

RUN = "run tiny.yaml --out out"
LONG = "run tiny.yaml seeds=2 batch=1 frames=320 checkpoint_seconds=0"


def contents(root="out"):
    return {path: path.read_bytes() for path in Path(root).rglob("*") if path.is_file()}


def edit(old, new):
    Path("guess.py").write_text(Path("guess.py").read_text().replace(old, new))


@pytest.fixture
def iterations(monkeypatch):
    """The iterations trained in this process, as (seeds, iteration). Ctrl-C comes at `iterations.stop`."""

    class Seen(list):
        stop = None

    seen, advance = Seen(), Trainer.advance

    def counted(self):
        if self.iteration == seen.stop:
            seen.stop = None
            raise KeyboardInterrupt
        seen.append(([spec.seed for spec in self.specs], self.iteration))
        advance(self)

    monkeypatch.setattr(Trainer, "advance", counted)
    return seen


@pytest.fixture
def interrupted(command, iterations):
    """`out` holds seeds 0 and 1, in one batch, with checkpoints after iterations 4 and 5 of 8."""
    iterations.stop = 5
    assert command(f"{RUN} seeds=2 checkpoint_seconds=0")[0] == 130
    iterations.clear()
    (latest,) = Path("out").glob("checkpoints/*/latest.pt")
    return latest


@pytest.fixture
def uninterrupted(command, numbers, _references={}):  # noqa: B006
    def of(line):
        if line not in _references:
            assert command(f"{line} --out whole")[0] == 0
            _references[line] = numbers("whole")
        return _references[line]

    return of


def test_finished_runs_are_skipped_and_added_seeds_train_alone(command, iterations):
    assert command(RUN)[0] == 0
    before = contents("out/runs")
    iterations.clear()
    assert "Nothing to train" in command(RUN)[1]
    assert command(f"{RUN} seeds=3")[0] == 0
    assert iterations == [([1, 2], index) for index in range(8)]
    assert before.items() < contents("out/runs").items()
    assert not Path("out/checkpoints").exists()


def test_other_settings_and_edited_files_are_refused_and_change_nothing(command, interrupted):
    before = contents()
    for arguments, message in [
        ("ppo.clip=0.3", ", not ppo.clip=0.3"),
        ("ppo.clip=0.3 seeds=[7]", "ppo.clip"),
        ("frames=128", "frames=64, not frames=128"),
        ("task.prize=2 baselines=first_order", "task.prize=1.0, not task.prize=2.0"),
        ("vary.ppo.clip=[0.1] ppo.entropy=0.5", "ppo.entropy"),
    ]:
        status, printed = command(f"{RUN} {arguments}")
        assert status == 2
        assert message in printed
        assert "--out" in printed
    edit("2 * self.coin", "3 * self.coin")
    status, printed = command(RUN)
    assert status == 2
    assert "guess as it was before its file was edited" in printed
    assert contents() == before


def test_runs_that_never_began_do_not_block_other_settings(command, iterations):
    iterations.stop = 0
    assert command(f"{RUN} seeds=3")[0] == 130
    assert command(f"{RUN} ppo.clip=0.3")[0] == 0
    assert [run.record.spec.ppo.clip for run in Store(Path("out")).runs()] == [0.3]


def test_deleting_the_runs_also_disowns_their_checkpoints(command, interrupted, iterations):
    shutil.rmtree("out/runs")
    iterations.stop = 1
    assert command(f"{RUN} seeds=2 ppo.clip=0.3")[0] == 130
    assert iterations == [([0, 1], 0)]


def test_a_moved_folder_and_task_resume_in_the_original_batch_and_mode(
    command, interrupted, iterations, numbers, uninterrupted
):
    expected = uninterrupted("run tiny.yaml seeds=2")
    iterations.clear()
    Path("out").rename("moved")
    Path("guess.py").rename("renamed.py")
    assert command("run tiny.yaml tasks=renamed.py seeds=2 batch=1 compile=true --out moved")[0] == 0
    assert iterations == [([0, 1], index) for index in (5, 6, 7)]
    assert numbers("moved") == expected
    assert all("renamed.py" in run.record.spec.task.source for run in Store(Path("moved")).runs())


class Trap:
    def __reduce__(self):
        return os.mkdir, ("executed",)


def truncate(path):
    path.write_bytes(path.read_bytes()[:-300])


def flip_a_weight(path):
    weights = torch.load(path)["state"]["tensors"]["position"]["snapshot"]
    while isinstance(weights, dict):
        weights = max(weights.values(), key=lambda each: len(str(each)))
    data = bytearray(path.read_bytes())
    data[data.index(weights.numpy().tobytes())] ^= 1
    path.write_bytes(data)


def plant_code(path):
    torch.save({"format": 1, "batch": path.parent.name, "state": Trap()}, path)


@pytest.mark.parametrize("damage", [truncate, flip_a_weight, plant_code])
def test_a_damaged_checkpoint_costs_only_the_work_since_the_one_before(
    command, interrupted, iterations, numbers, uninterrupted, damage
):
    damage(interrupted)
    status, printed = command(f"{RUN} seeds=2")
    assert status == 0
    assert "latest.pt is damaged. Going back to the one before" in printed
    assert [index for _, index in iterations] == [4, 5, 6, 7]
    assert numbers("out") == uninterrupted("run tiny.yaml seeds=2")
    assert not Path("executed").exists()


def test_a_checkpoint_of_another_format_is_kept_and_refused(command, interrupted):
    torch.save(torch.load(interrupted) | {"format": FORMAT + 1}, interrupted)
    status, printed = command(f"{RUN} seeds=2")
    assert status == 2
    assert "upgrade tom-bench" in printed
    assert interrupted.exists()


def test_a_full_disk_stops_with_a_message_and_resumes(
    command, interrupted, iterations, numbers, uninterrupted, monkeypatch
):
    fsync, command_process = os.fsync, os.getpid()

    def full_for_workers(descriptor):
        if os.getpid() != command_process:
            raise OSError(errno.ENOSPC, "No space left on device")
        fsync(descriptor)

    monkeypatch.setattr(os, "fsync", full_for_workers)
    status, printed = command(f"{RUN} seeds=2 workers=1 checkpoint_seconds=0")
    assert status == 1
    assert "The disk is full" in printed
    assert "Traceback" not in printed
    assert command(f"{RUN} seeds=2")[0] == 0
    assert [index for _, index in iterations] == [5, 6, 7]
    assert numbers("out") == uninterrupted("run tiny.yaml seeds=2")


def children(process):
    return [int(pid) for pid in Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()]


def alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().split()[2] != "Z"
    except OSError:
        return False


@pytest.mark.parametrize("how", ["kill -9", "Ctrl-C", "a worker dies"])
def test_a_stopped_command_ends_with_the_same_numbers(
    start, command, until, numbers, uninterrupted, capfd, how
):
    process = start(f"{LONG} workers=2 --out out")
    until(lambda: len(list(Path("out").glob("checkpoints/*/previous.pt"))) == 2)
    workers = children(process)
    assert len(workers) == 2
    if how == "Ctrl-C":
        os.killpg(process.pid, signal.SIGINT)
    else:
        os.kill(process.pid if how == "kill -9" else workers[0], signal.SIGKILL)
    process.join()
    until(lambda: not any(map(alive, workers)))
    printed = "".join(capfd.readouterr())
    assert "Traceback" not in printed
    if how == "a worker dies":
        assert process.exitcode == 0
        assert "was killed by signal 9. A new one continues" in printed
    else:
        assert process.exitcode == (130 if how == "Ctrl-C" else -9)
        status, printed = command(f"{LONG} --out out")
        assert status == 0
        assert "resumed" in printed
    assert numbers("out") == uninterrupted(LONG)


def test_a_second_command_on_a_folder_is_turned_away(command, monkeypatch):
    monkeypatch.setattr("tom_bench.store.folder.LOCK_SECONDS", 0)
    with Store(Path("out")).lock():
        status, printed = command(RUN)
    assert status == 2
    assert "Another command is using" in printed
    assert not Path("out/runs").exists()


@pytest.mark.parametrize("out", [".", "guess.py", "guess.py/results"])
def test_a_folder_that_is_not_ours_is_left_alone(command, out):
    before = contents(".")
    assert command(f"run tiny.yaml --out {out}")[0] == 2
    assert contents(".") == before


def test_a_diverged_run_fails_the_command_but_not_its_companion(command):
    for _ in range(2):
        status, printed = command(f"{RUN} vary.ppo.learning_rate=[1e-3,1e30]")
        assert status == 1
        assert "ppo.learning_rate=1e+30, seed 0 failed: Diverged" in printed
    statuses = {run.record.spec.ppo.learning_rate: run.record.status for run in Store(Path("out")).runs()}
    assert statuses == {1e-3: "finished", 1e30: "failed"}


def test_a_task_that_raises_in_a_worker_shows_its_line_and_the_others_finish(command):
    edit(
        "        return self.options.prize",
        "        assert self.options.prize < 2\n        return self.options.prize",
    )
    status, printed = command(f"{RUN} vary.task.prize=[2,1] workers=1")
    assert status == 1
    assert "AssertionError: \n    assert self.options.prize < 2" in printed
    assert sorted(run.record.status for run in Store(Path("out")).runs()) == ["finished", "unfinished"]


def test_a_new_baseline_is_compared_with_first_order_and_a_diagnostic_is_not(command, iterations):
    shutil.copy(tom_bench.catalog.BUNDLED / "baselines/bottleneck.yaml", "idea.yaml")
    iterations.stop = 0
    command(f"{RUN} baselines=[no_belief,first_order,idea.yaml:good,oracle_belief_good]")
    manifest = Store(Path("out")).manifest()
    assert [(each.team, each.baseline, each.against) for each in manifest.comparisons] == [
        ("good", "no_belief", "first_order"),
        ("adversary", "no_belief", "first_order"),
        ("good", "idea_good", "first_order"),
    ]
    assert manifest.diagnostics == ["oracle_belief_good"]


def test_a_baseline_that_reads_the_truth_is_a_diagnostic_though_its_file_does_not_say_so(command, iterations):
    Path("peek.yaml").write_text("method: oracle_belief")
    iterations.stop = 0
    command(f"{RUN} baselines=[first_order,peek.yaml:good]")
    manifest = Store(Path("out")).manifest()
    assert (manifest.diagnostics, manifest.comparisons) == (["peek_good"], [])


def test_runs_that_should_never_have_shared_a_batch_start_again_alone(
    command, interrupted, iterations, monkeypatch
):
    monkeypatch.setattr("tom_bench.launch.resuming.choose_mode", lambda _: Mode(batched=False, teams={}))
    status, printed = command(f"{RUN} seeds=2 batch=1")
    assert status == 0
    assert "starts again" in printed
    assert iterations == [([seed], index) for seed in (0, 1) for index in range(8)]


def test_a_varied_run_that_format_1_took_for_a_search_is_put_right_by_its_command(command):
    line = f"{RUN} seeds=[1234] vary.ppo.clip=[0.1]"
    assert command(line)[0] == 0
    (run,) = Store(Path("out")).runs()
    write(run.folder / RECORD, run.record.model_copy(update={"tuning": None}))
    assert Store(Path("out")).runs()[0].tuning
    assert "Nothing to train" in command(line)[1]
    assert not Store(Path("out")).runs()[0].tuning
