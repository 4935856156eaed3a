"""A team that was trained elsewhere: found in its author's file, and played as a side in any match."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from torch import Tensor

from tom_bench import keys
from tom_bench.catalog.modules import execute
from tom_bench.envs.simulator import Simulator, Snapshot
from tom_bench.errors import UsageError, unknown
from tom_bench.rollout.module_player import FunctionPlayer, Module, module_player
from tom_bench.rollout.players import Player, Tensors


class PolicyError(UsageError):
    """The policy is at fault, so none of its measures can be trusted."""


def from_file(given: object) -> Any:
    """What `FILE.py:NAME` names. Anything else is returned as it is."""
    if not isinstance(given, str | Path):
        return given
    if str(given).lower().endswith(".py"):
        raise UsageError(f"Name the function or module in the file too, as in {given}:policy.")
    file, _, name = str(given).rpartition(":")
    if not file.lower().endswith(".py"):
        return given
    if not (path := Path(file).expanduser().resolve()).is_file():
        raise UsageError(f"There is no file {path}.")
    defined = vars(execute(path).module)
    if name not in defined:
        public = (key for key, value in defined.items() if key[0] != "_" and _is_policies(value))
        raise unknown(f"policy in {file}:", name, public)
    if not _is_policies(defined[name]):
        raise UsageError(f"{given} is not a function, an instance of a module, or a list of those.")
    return defined[name]


def _is_policies(value: object) -> bool:
    members = value if isinstance(value, list | tuple) else [value]
    return bool(members) and all(callable(each) and not isinstance(each, type) for each in members)


@dataclass(frozen=True, eq=False)
class Outside:
    team: str
    module: Module
    label: str
    """What messages call it."""

    def architecture(self) -> str:
        """It shares its networks with no other side."""
        return f"outside {self.team} {id(self.module)}"

    def player(self, simulator: Simulator) -> Player:
        return _Player(module_player(simulator, self.team, self.module), self.label)


@dataclass
class _Player:
    player: Player
    label: str

    def blank_memory(self, batch: int) -> Tensors:
        return {}

    def act(self, snapshot: Snapshot, is_init: Tensor, memory: Any, draw: Tensor) -> tuple[Tensors, Any]:
        try:
            outputs, memory = self.player.act(snapshot, is_init, memory, draw)
        except UsageError as error:
            raise PolicyError(f"{self.label}: {error}") from error
        # What a TensorDict module writes under our names, such as "belief", need not mean what ours does.
        return outputs if isinstance(self.player, FunctionPlayer) else {
            keys.ACTION: outputs[keys.ACTION]
        }, memory
