"""Players that only matches need: two that share a team, and one that never explores."""

from typing import Any

import torch
from torch import Tensor

from tom_bench import keys
from tom_bench.envs.simulator import Snapshot
from tom_bench.rollout.players import Player, Tensors


class MixedPlayer:
    def __init__(self, first: Player, rest: Player) -> None:
        self.halves = {"first/": first, "rest/": rest}

    def blank_memory(self, batch: int) -> Tensors:
        halves = self.halves.items()
        return {half + key: value for half, one in halves for key, value in one.blank_memory(batch).items()}

    def act(
        self, snapshot: Snapshot, is_init: Tensor, memory: Tensors, draw: Tensor
    ) -> tuple[Tensors, Tensors]:
        actions: list[Tensor] = []
        following: Tensors = {}
        for half, player in self.halves.items():
            own = {key.removeprefix(half): value for key, value in memory.items() if key.startswith(half)}
            outputs, own = player.act(snapshot, is_init, own, draw)
            actions.append(outputs[keys.ACTION])
            following |= {half + key: value for key, value in own.items()}
        cut = actions[0].shape[1] // 2
        return {keys.ACTION: torch.cat([actions[0][:, :cut], actions[1][:, cut:]], 1)}, following


class GreedyPlayer:
    """Takes the likeliest action of `player`, which has a `policy`."""

    def __init__(self, player: Any) -> None:
        self.player, self.blank_memory = player, player.blank_memory

    def act(
        self, snapshot: Snapshot, is_init: Tensor, memory: Tensors, draw: Tensor
    ) -> tuple[Tensors, Tensors]:
        outputs, memory = self.player.act(snapshot, is_init, memory, draw)
        return {keys.ACTION: self.player.policy.distribution(outputs[keys.LOGITS]).mode}, memory
