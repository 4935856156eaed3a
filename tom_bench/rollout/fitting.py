"""Whether a saved policy fits a task at other options, or the networks of another run, and if not why."""

from tom_bench.algorithms.policy import Policy
from tom_bench.config.describing import differences, split_team
from tom_bench.config.settings import RunSpec
from tom_bench.envs.actions import ActionSpace
from tom_bench.envs.simulator import Layout, Simulator
from tom_bench.errors import UsageError
from tom_bench.rollout.saved import Trained
from tom_bench.text import spell

_SHAPING = ("algorithm", "model", "share", "ppo.width")
"""The settings that always decide which weights a team has. Options of its method or model may too."""


def check_fits(trained: Trained, simulator: Simulator) -> None:
    """Refuse a policy that cannot play on `simulator`, which runs the policy's own task at any options."""
    team, layout = trained.team, simulator.layout
    if team not in layout.teams:
        raise UsageError(f"The task has no {team} team at these options.")
    if trained.spec.task.options == simulator.task.options.model_dump(mode="json"):
        return
    own = Simulator(type(simulator.task)(**trained.spec.task.options), 1).layout
    before, now = own.teams[team], layout.teams[team]
    if before.observation_size != now.observation_size:
        cause = f"observe {before.observation_size} numbers, and here they observe {now.observation_size}"
    elif _actions(before.actions) != _actions(now.actions):
        cause = f"have {_actions(before.actions)}, and here they have {_actions(now.actions)}"
    elif not (fault := _load_fault(trained, trained.spec, layout)):
        return
    elif own.beliefs.size != layout.beliefs.size:
        cause = f"hold beliefs of {own.beliefs.size} numbers, and here there are {layout.beliefs.size}"
    else:
        cause = (
            f"have networks for teams of {_sizes(own)}, and here the teams are of {_sizes(layout)}: {fault}"
        )
    options = " ".join(f"task.{key}={spell(value)}" for key, value in trained.spec.task.options.items())
    raise UsageError(f"The run's {team} agents {cause}. It was trained with {options}.")


def check_starts(trained: Trained, spec: RunSpec, layout: Layout) -> None:
    """Refuse weights that are not those of the networks which `spec` builds for their team."""
    if not (fault := _load_fault(trained, spec, layout)):
        return
    team = trained.team
    changes = {"the method ": (trained.spec.teams[team].name, spec.teams[team].name)}
    for key, (old, new) in differences(trained.spec, spec).items():
        owner, bare = split_team(key)
        sizing = bare.startswith(("method.", "model.", "algorithm.")) and not isinstance(new, float)
        if owner in ("", team) and (bare in _SHAPING or sizing):
            changes[f"{bare}="] = old, new
    causes = [f"{key}{spell(old)}, not {spell(new)}" for key, (old, new) in changes.items() if old != new]
    raise UsageError(f"its {team} team has {'; '.join(causes) or f'other networks: {fault}'}.")


def _load_fault(trained: Trained, spec: RunSpec, layout: Layout) -> str | None:
    policy = Policy.for_runs([spec], trained.team, layout)
    try:
        policy.load_weights([trained.starting_weights()])
    except RuntimeError as error:
        return str(error)
    return None


def _actions(space: ActionSpace) -> str:
    return (
        f"{space.size} continuous controls"
        if space.continuous
        else f"{' by '.join(map(str, space.choices))} actions"
    )


def _sizes(layout: Layout) -> str:
    return " and ".join(str(team.agents) for team in layout.teams.values())
