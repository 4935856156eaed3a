"""How a run can be executed without changing its numbers: eagerly, traced, or traced beside other runs."""

from dataclasses import dataclass
from functools import lru_cache

from tom_bench import catalog
from tom_bench.algorithms.policy import Policy
from tom_bench.config.settings import Plugin, RunSpec
from tom_bench.envs.simulator import Layout, Simulator
from tom_bench.errors import UsageError
from tom_bench.training.trial import CodeTrial, Findings, code_of_team, explained

_KEPT = 4_096


@dataclass(frozen=True)
class Mode:
    batched: bool
    """Several runs may share one trainer."""
    teams: dict[str, Findings]
    """For each team that learns."""
    about_task: tuple[str, ...] = ()

    @property
    def traced(self) -> bool:
        return all(map(self.traces, self.teams))

    def traces(self, team: str) -> bool:
        return not self.teams[team].not_traced

    def stacks(self, team: str) -> bool:
        """Whether one policy can hold this team's weights from several runs."""
        return self.traces(team) and not self.teams[team].not_batched

    @property
    def reads_labels(self) -> list[str]:
        """The teams whose policy reads what an agent cannot see: the truth, a mind or a teammate's row."""
        return [team for team, found in self.teams.items() if found.sees_too_much]

    @property
    def notes(self) -> list[str]:
        """For the user: each line of theirs that costs them speed, or a place in the ranking."""
        teams = (note for found in self.teams.values() for note in found.notes)
        return list(dict.fromkeys([*self.about_task, *teams]))


@lru_cache(maxsize=64)
def _probe(described: str) -> tuple[Layout, str | None]:
    task = Plugin.model_validate_json(described)
    simulator = Simulator(catalog.load_task(task.source)(**task.options), 1)
    return simulator.layout, simulator.untraceable


def task_facts(spec: RunSpec) -> tuple[Layout, str | None]:
    """The task's layout, and why it cannot be traced if it cannot."""
    return _probe(spec.task.model_dump_json())  # As text, since an option may be a list or a dict.


_chosen: dict[str, Mode] = {}


def choose_mode(spec: RunSpec) -> Mode:
    """The fastest mode that is right for this run. Raises `UsageError` if it cannot be trained at all."""
    # Code that cannot be batched may read its float options, and do something else for each value.
    alike, exact = spec.architecture(), spec.model_dump_json(exclude={"baseline", "variant", "seed"})
    if alike not in _chosen and exact not in _chosen:
        if len(_chosen) >= _KEPT:
            _chosen.clear()
        teams, reason = _examine(spec), task_facts(spec)[1]
        about_task = (f"{spec.task.name} steps uncompiled: {reason}",) if reason else ()
        stacked = not any(found.not_traced or found.not_batched for found in teams.values())
        _chosen[alike if stacked else exact] = Mode(stacked and not reason, teams, about_task)
    return _chosen.get(alike) or _chosen[exact]


def is_own_code(spec: RunSpec, team: str) -> bool:
    """Whether this team's method, algorithm and model all come with the package."""
    return all(each.bundled for each in code_of_team(spec, team))


def plays_stacked(spec: RunSpec, team: str) -> bool:
    """Whether saved policies like this run's may share one traced player."""
    try:
        return choose_mode(spec).stacks(team)
    except UsageError:  # An earlier release trained code that is refused today. Its policy still plays.
        return False


def _examine(spec: RunSpec) -> dict[str, Findings]:
    learning = [team for team in spec.teams if not spec.settings_of(team).fixed]
    unknown = [team for team in learning if not is_own_code(spec, team)]
    found = {team: _known(spec, team) for team in learning if team not in unknown}
    if unknown:
        trial = CodeTrial.smallest(spec, unknown)
        found |= {team: trial.examine(team) for team in unknown}
    return found


def _known(spec: RunSpec, team: str) -> Findings:
    """The tests hold the package's own code to the trial, so that a user need not wait for it."""
    with explained(spec):
        policy = Policy.for_runs([spec], team, task_facts(spec)[0])
    policy.algorithm.check_minibatches(spec.ppo.envs)
    stacks = catalog.load_model(spec.model_of(team).source).stacks
    return Findings(
        not_batched=None if stacks else "its model is made of stock modules",
        sees_too_much=policy.reads_labels,
    )
