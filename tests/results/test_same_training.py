import tom_bench
from tom_bench.results.study import Study
from tom_bench.results.verdicts import judge

SWEEP = """
tasks: [reference_game]
baselines: [first_order, second_order_good]
seeds: 4
frames: 1600
compile: false
method: {intrinsic_weight: 0}
ppo: {envs: 32, width: 16}
evaluation: {points: 1, episodes: 8, final_episodes: 32}
"""


def test_the_second_order_reward_at_weight_0_is_the_same_as_none(tmp_path):
    (sweep := tmp_path / "sweep.yaml").write_text(SWEEP)
    tom_bench.run(str(sweep), out=tmp_path / "out", workers=1)
    study = Study.load(tmp_path / "out")
    verdicts = judge(study, study.sections[0])
    assert verdicts and all((each.outcome, each.difference.high) == ("same", 0) for each in verdicts)
