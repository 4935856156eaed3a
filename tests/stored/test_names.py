"""Names and hashes outlast new settings, new defaults and moved files."""

import json

import pytest
from pydantic import create_model

from tests.stored import released
from tom_bench.config.settings import PPO, CoPlayer, Plugin, RunSpec, TeamSettings
from tom_bench.launch.batches import Batch, PendingBatches
from tom_bench.launch.conflicts import RunIndex
from tom_bench.store import identity
from tom_bench.store.folder import RECORD, read, write
from tom_bench.store.formats import Record

RUN = "runs/physical_deception/second_order_good/seed-0"


def test_a_format_1_batch_keeps_its_name_whatever_its_floats(tmp_path):
    """Python writes 1e-05 where the library that format 1 hashed with writes 0.00001."""
    text = (released.folder("recurrent") / "checkpoints/batches.json").read_text()
    (tmp_path / "batches.json").write_text(text.replace("0.009244", "0.00001").replace("0.03304", "1e-7"))
    assert read(tmp_path / "batches.json", PendingBatches).batches[0].name == "90332355218358de"


def test_what_format_1_left_unsaid_still_means_what_it_did():
    spec = read(released.folder("finished") / RUN / RECORD, Record).spec
    own = spec.settings_of("good")
    assert (own.algorithm.name, own.algorithm.options, spec.model_of("good").name) == ("mappo", {}, "mlp")
    assert (own.share, own.opponents, own.start, own.fixed, own.partners) == (True, "latest", None, [], [])


def test_stored_names_outlast_new_settings_and_new_defaults(tmp_path):
    spec = read(released.folder("finished") / RUN / RECORD, Record).spec
    record, batch = Record(spec=spec), Batch(specs=[spec], device="cpu", compiled=False)
    write(tmp_path / RECORD, record)
    write(tmp_path / "batches.json", PendingBatches(batches=[batch]))

    later_ppo = create_model("PPO", __base__=PPO, novelty=(float, 0.5), discount=(float, 0.9))
    later_spec = create_model("RunSpec", __base__=RunSpec, novelty=(int, 3), ppo=(later_ppo, ...))
    later_record = create_model("Record", __base__=Record, spec=(later_spec, ...))
    later_batch = create_model("Batch", __base__=Batch, novelty=(bool, True), specs=(list[later_spec], ...))
    later_pending = create_model("Pending", __base__=PendingBatches, batches=(list[later_batch], ...))

    assert read(tmp_path / RECORD, later_record).key == record.key
    assert read(tmp_path / "batches.json", later_pending).batches[0].name == batch.name
    old = released.folder("interrupted")
    names = {batch.name for batch in read(old / "checkpoints/batches.json", later_pending).batches}
    assert names > {path.name for path in old.glob("checkpoints/*/")}
    assert read(old / RUN / RECORD, later_record).key in json.loads((old / "wandb.json").read_text())["runs"]


def with_files_in(place, weights="abc"):
    def plugin(name):
        source = f"{place}/{name}.py:{name}"
        return Plugin(name=name, source=source, digest=name * 2, bundled=False, version=1, options={})

    saved = CoPlayer(source=f"{place}/run", digest=weights)
    good = TeamSettings(algorithm=plugin("rule"), model=plugin("net"), start=saved, partners=[saved])
    teams = {"good": good, "adversary": TeamSettings(fixed=[CoPlayer(source="follow"), saved])}
    spec = read(released.folder("finished") / RUN / RECORD, Record).spec
    methods = dict.fromkeys(spec.teams, plugin("idea"))
    return spec.model_copy(update={"task": plugin("maze"), "teams": methods, "team_settings": teams})


def test_every_path_can_move_and_none_is_part_of_a_name():
    here, there, other = with_files_in("/here"), with_files_in("/there"), with_files_in("/here", "xyz")
    assert identity.relocated(here, identity.sources(there)) == there
    assert "/here" not in json.dumps([identity.portable(here), identity.training_settings(here)])
    assert Record(spec=here).key == Record(spec=there).key != Record(spec=other).key
    first, second, third = (
        Batch(specs=[spec], device="cpu", compiled=False) for spec in (here, there, other)
    )
    assert first.name == second.name != third.name
    hashes = {"good.algorithm file hash": "rulerule", "good.model file hash": "netnet"}
    assert hashes.items() <= identity.training_settings(here).items()


@pytest.mark.parametrize(("kind", "name"), [("algorithm", "rule"), ("model", "net")])
def test_an_edited_algorithm_or_model_is_refused_like_an_edited_task(kind, name):
    old = with_files_in("/here")
    new = RunSpec.model_validate_json(old.model_dump_json().replace(name * 2, "edited"))
    assert RunIndex([old]).conflict(with_files_in("/there")) is None
    assert RunIndex([old]).conflict(new) == f"the {kind} {name} as it was before its file was edited"
    assert "start=run-abc, not" in RunIndex([old]).conflict(with_files_in("/here", "xyz"))


def test_a_hash_from_before_packages_counted_is_completed_and_then_guards_them():
    old = with_files_in("/here")
    new, edited = (
        old.model_copy(update={"task": old.task.model_copy(update={"digest": f"mazemaze+{packages}"})})
        for packages in ("one", "two")
    )
    assert RunIndex([old]).conflict(new) is None
    assert RunIndex([new]).relocated(old) == new
    assert "before its file was edited" in RunIndex([new]).conflict(edited)
