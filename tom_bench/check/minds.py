"""A task's minds are labels: they must be laid out as its beliefs are, and no observation may show them."""

from collections.abc import Iterator

import torch
from torch import Tensor

from tom_bench import keys
from tom_bench.check.faults import Fault
from tom_bench.check.random_play import RandomPlay
from tom_bench.envs.beliefs import Categorical
from tom_bench.envs.simulator import Simulator


def check_hidden(simulator: Simulator, trial: RandomPlay) -> Iterator[Fault]:
    """A mind that always agrees with the truth gives away nothing of its own, and may be in plain view."""
    layout = simulator.layout
    snapshots = [step.outcome.snapshot for step in trial.steps]
    truth = torch.stack([snapshot.truth for snapshot in snapshots])
    views = {
        agent.name: torch.stack([snapshot.observation[team][:, seat] for snapshot in snapshots])
        for team, agents in simulator.teams.items()
        for seat, agent in enumerate(agents if layout.minds else [])
    }
    for order, chains in layout.minds.items():
        labels = torch.stack([snapshot.minds[keys.minds(order)] for snapshot in snapshots])
        for chain, vector in zip(chains, labels.chunk(len(chains), -1), strict=True):
            for name, (kind, at) in layout.beliefs.parts.items():
                mind = vector[..., at]
                if torch.allclose(mind, truth[..., at]):
                    continue
                forms = [mind, mind.argmax(-1, keepdim=True).float()] if kind is Categorical else [mind]
                for agent, view in views.items():
                    if any(_contains(view, form) for form in forms):
                        yield Fault(
                            "mind in an observation",
                            f"observation({agent}) contains minds()[{chain!r}][{name!r}], so a policy can "
                            "read it without working it out.",
                            "Show the events that the character did or did not see, not what it believes.",
                        )


def _contains(view: Tensor, label: Tensor) -> bool:
    """[steps, batch, size] each: whether `view` has every column of `label` that tells episodes apart."""
    columns = [column for column in label.unbind(-1) if (column != column[:, :1]).any()]
    found = (torch.isclose(view, column.unsqueeze(-1)).flatten(0, 1).all(0).any() for column in columns)
    return bool(columns) and all(found)
