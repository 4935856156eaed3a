"""Teammates share a policy, so unlike ones are padded to the largest, and a mask says what each may do."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import torch
from torch import Tensor
from vmas.simulator.core import Agent

from tom_bench.envs.actions import ActionSpace
from tom_bench.errors import UsageError

if TYPE_CHECKING:
    from tom_bench.envs.task import Task


def stack_padded(rows: Sequence[Tensor], dim: int = 1) -> Tensor:
    """Stack tensors whose last dimensions may differ, with zeros after the end of the shorter ones."""
    size = max(row.shape[-1] for row in rows)

    def padded(row: Tensor) -> Tensor:
        missing = size - row.shape[-1]
        return torch.cat([row, row.new_zeros(*row.shape[:-1], missing)], -1) if missing else row

    return torch.stack([padded(row) for row in rows], dim)


def team_mask(task: "Task", agents: Sequence[Agent]) -> Tensor | None:
    """[batch, agents, actions] booleans: what each agent may do now. None if all may always do everything."""
    spaces, masks = [task.action_space(agent) for agent in agents], [task.legal(agent) for agent in agents]
    if len(set(spaces)) == 1 and all(mask is None for mask in masks):
        return None
    batch, device = task.world.batch_dim, task.world.device
    return stack_padded(
        [
            torch.ones(batch, space.size, dtype=torch.bool, device=device) if mask is None else mask
            for space, mask in zip(spaces, masks, strict=True)
        ]
    )


def team_space(task: "Task", agents: Sequence[Agent], mask: Tensor | None) -> ActionSpace:
    """The actions of the team's policy. Masked ones are one flat choice, as a mask ties digits together."""
    if mask is None:
        return task.action_space(agents[0])
    size = mask.shape[-1]
    return ActionSpace(() if task.continuous_actions else (size,), size)


def team_bounds(task: "Task", agents: Sequence[Agent]) -> tuple[Tensor, Tensor]:
    """[agents, size] each: the least and the greatest continuous action. Both are 0 in the padding."""
    lows, highs = [], []
    for agent in agents:
        reach = agent.action.u_range_tensor
        speech = reach.new_ones(task.action_space(agent).size - len(reach))
        lows.append(torch.cat([-reach, 0 * speech]))
        highs.append(torch.cat([reach, speech]))
    return stack_padded(lows, 0), stack_padded(highs, 0)


def choose_legal(mask: Tensor) -> Tensor:
    """[..., actions] -> [...]: one of the allowed actions, each as likely as any other."""
    return torch.where(mask, torch.rand(mask.shape, device=mask.device), -1).argmax(-1)


def random_actions(task: "Task", agents: Sequence[Agent]) -> Tensor:
    """[batch, agents], or [batch, agents, size] if continuous: uniform among the legal actions."""
    mask = team_mask(task, agents)
    space, shape = team_space(task, agents, mask), (task.world.batch_dim, len(agents))
    if not space.continuous:
        return (
            torch.randint(space.size, shape, device=task.world.device) if mask is None else choose_legal(mask)
        )
    uniform = torch.rand(*shape, space.size, device=task.world.device)
    low, high = team_bounds(task, agents)
    action = low + uniform * (high - low)
    return action if mask is None else action * mask


def is_legal(action: Tensor, space: ActionSpace, mask: Tensor | None) -> Tensor:
    """[batch, agents] booleans. A continuous action always is: it is clamped, and masked controls are 0."""
    if space.continuous:
        return torch.ones_like(action[..., 0], dtype=torch.bool)
    within = action.long().clamp(0, space.size - 1)
    allowed = True if mask is None else mask.gather(-1, within.unsqueeze(-1)).squeeze(-1)
    return (action == within) & allowed


def refuse_illegal(team: str, action: Tensor, space: ActionSpace, mask: Tensor | None) -> None:
    """Raise `UsageError` for the first action that is out of range, or that `mask` forbids."""
    for env, agent in (~is_legal(action, space, mask)).nonzero()[:1].tolist():
        allowed = f"0 to {space.size - 1}" if mask is None else mask[env, agent].nonzero()[:, 0].tolist()
        raise UsageError(
            f"Agent {agent} of team {team!r} chose action {action[env, agent]} in environment {env}, "
            f"where its legal actions are {allowed}."
        )
