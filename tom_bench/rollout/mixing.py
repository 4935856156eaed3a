"""Players that are made of other players: one of several for each episode, or two that share a team."""

from collections.abc import Callable, Sequence
from functools import partial

import torch
from torch import Tensor
from torch.utils._pytree import tree_map

from tom_bench import keys
from tom_bench.envs.simulator import Snapshot
from tom_bench.rollout.players import Player, Tensors
from tom_bench.tracing import streams

Seating = Callable[[Tensor], Tensor]
"""From a random key for each environment to [batch, agents]: the seats that a guest is to play."""


def _stream(draw: Tensor, name: str) -> Tensor:
    """Keys that no player draws from, so that adding a guest leaves the others' random numbers alone."""
    return streams.child(draw, streams.key(name))


def _prefixed(prefix: str, memory: Tensors) -> Tensors:
    return {prefix + key: value for key, value in memory.items()}


def _part(prefix: str, memory: Tensors) -> Tensors:
    return {key.removeprefix(prefix): value for key, value in memory.items() if key.startswith(prefix)}


def _where(chosen: Tensor, first: Tensor, second: Tensor) -> Tensor:
    """`torch.where`, with `chosen` over the leading dimensions."""
    return torch.where(
        chosen.view(*chosen.shape, *[1] * (second.dim() - chosen.dim())), first.to(second), second
    )


def _alike(first: Tensors, second: Tensors) -> list[str]:
    return [key for key, value in first.items() if key in second and second[key].shape == value.shape]


class Population:
    """One of `members` plays each episode, drawn uniformly. It gives the outputs that they all have."""

    def __init__(self, members: Sequence[Player], device: torch.device) -> None:
        self.members, self.device = members, device
        self.traced = all(getattr(member, "traced", False) for member in members)

    def blank_memory(self, batch: int) -> Tensors:
        memory = {"member": torch.zeros(batch, dtype=torch.long, device=self.device)}
        for index, member in enumerate(self.members):
            memory |= _prefixed(f"{index}/", member.blank_memory(batch))
        return memory

    def act(
        self, snapshot: Snapshot, is_init: Tensor, memory: Tensors, draw: Tensor
    ) -> tuple[Tensors, Tensors]:
        drawn = (streams.uniform(_stream(draw, "member")) * len(self.members)).long()
        playing = torch.where(is_init, drawn, memory["member"])
        outputs: Tensors = {}
        following = {"member": playing}
        for index, member in enumerate(self.members):
            own, kept = member.act(snapshot, is_init, _part(f"{index}/", memory), draw)
            following |= _prefixed(f"{index}/", kept)
            if index:
                own = {key: _where(playing == index, own[key], outputs[key]) for key in _alike(outputs, own)}
            outputs = own
        return outputs, following


class SharedSeats:
    """`host` plays a team, except in the seats that `seating` gives to `guest` as each episode starts.

    Both act in every seat, which keeps shapes fixed. `keys.LEARNS` marks the seats that the host played.
    The host's memory keeps its keys, and the rest is kept under `name`.
    """

    def __init__(
        self, host: Player, guest: Player, seating: Seating, name: str, device: torch.device
    ) -> None:
        self.host, self.guest, self.seating, self.name, self.device = host, guest, seating, name, device
        self.traced = all(getattr(player, "traced", False) for player in (host, guest))
        self.active = True
        """While this is false the guest does not act. It then rejoins only in episodes that start later."""

    def blank_memory(self, batch: int) -> Tensors:
        seats = torch.zeros_like(self.seating(torch.zeros(batch, dtype=torch.long, device=self.device)))
        guest = _prefixed(f"{self.name}/", self.guest.blank_memory(batch))
        return self.host.blank_memory(batch) | {f"{self.name} seats": seats} | guest

    def act(
        self, snapshot: Snapshot, is_init: Tensor, memory: Tensors, draw: Tensor
    ) -> tuple[Tensors, Tensors]:
        prefix, seats_key = f"{self.name}/", f"{self.name} seats"
        hosts = {key: value for key, value in memory.items() if not key.startswith((prefix, seats_key))}
        outputs, hosts = self.host.act(snapshot, is_init, hosts, draw)
        seats, guests = torch.zeros_like(memory[seats_key]), _part(prefix, memory)
        if self.active:
            seats = _where(is_init, self.seating(_stream(draw, seats_key)), memory[seats_key])
            theirs, guests = self.guest.act(snapshot, is_init, guests, _stream(draw, prefix))
            outputs = outputs | {
                key: _where(seats, theirs[key], outputs[key]) for key in _alike(outputs, theirs)
            }
        learns = outputs[keys.LEARNS] & ~seats if keys.LEARNS in outputs else ~seats
        return outputs | {keys.LEARNS: learns}, hosts | {seats_key: seats} | _prefixed(prefix, guests)


class RunByRun:
    """A player for each equal share of the environments, for policies that cannot be stacked over runs."""

    def __init__(self, players: Sequence[Player]) -> None:
        self.players = players

    def blank_memory(self, batch: int) -> Tensors:
        return self.players[0].blank_memory(batch)

    def act(
        self, snapshot: Snapshot, is_init: Tensor, memory: Tensors, draw: Tensor
    ) -> tuple[Tensors, Tensors]:
        size, given = len(draw) // len(self.players), (snapshot, is_init, memory, draw)
        results = [
            player.act(*tree_map(partial(torch.narrow, dim=0, start=run * size, length=size), given))
            for run, player in enumerate(self.players)
        ]
        return tree_map(lambda *shares: torch.cat(shares), *results)


def these_seats(seats: Sequence[int], agents: int, device: torch.device) -> Seating:
    taken = torch.tensor([seat in seats for seat in range(agents)], device=device)
    return lambda draw: taken.expand(len(draw), agents)


def some_seats(agents: int) -> Seating:
    """From one seat to all but one: each number is as likely, and then each choice of that many."""

    def seating(draw: Tensor) -> Tensor:
        uniform = streams.uniform(streams.split(draw, agents + 1))
        places = uniform[:, 1:].argsort(dim=1, stable=True).argsort(dim=1)
        return places <= (uniform[:, :1] * (agents - 1)).long()

    return seating


def whole_team(chance: float, agents: int) -> Seating:
    """Every seat in this share of the episodes, and no seat in the others."""
    return lambda draw: (streams.uniform(draw) < chance).unsqueeze(1).expand(-1, agents)
