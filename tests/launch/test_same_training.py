import tom_bench
from tom_bench.results.inference import Sample, compare
from tom_bench.store.runs import read_runs


def test_the_second_order_reward_at_weight_0_is_the_same_as_none(here, training_only):
    baselines = ["first_order", "second_order_good"]
    settings = {"tasks": ["reference_game"], "baselines": baselines, "seeds": 4, "frames": 48}
    tom_bench.run("tiny.yaml", settings | {"method.intrinsic_weight": 0}, out="out")
    runs = read_runs(here / "out")
    first, second = (
        Sample.of([run.final("good/return") for run in runs if run.spec.baseline == name])
        for name in baselines
    )
    assert first.variance > 1e-3 and compare(first, second)[0] == "same"
