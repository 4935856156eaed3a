"""Best responses: a fresh opponent without beliefs, trained against a frozen team."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from tom_bench import catalog
from tom_bench.config.settings import BEST_RESPONSE, PPO, Evaluation, RunSpec
from tom_bench.envs.simulator import Simulator
from tom_bench.errors import UsageError
from tom_bench.evaluation.matches import MatchRunner, Pairing, architecture, chunks, padded
from tom_bench.launch import sizing
from tom_bench.methods.base import Plain
from tom_bench.rollout.players import Player, PolicyPlayer
from tom_bench.rollout.saved import Lineup, Trained
from tom_bench.training.co_players import frozen_player
from tom_bench.training.modes import plays_stacked
from tom_bench.training.trainer import Trainer

SEED = 2**31
"""Far from the reporting and the tuning seeds, so that the response has met no run's episodes."""
SETTINGS = PPO(envs=256, steps=25, epochs=4, minibatches=4, width=64, learning_rate=5e-3, entropy=0.01)
"""Spelt out, so that tuning the baselines' defaults does not move the yardstick."""


@dataclass
class _Reusable:
    """A trainer that is wound back for each new frozen team, so that it is traced only once."""

    shape: tuple[str, int]
    trainer: Trainer
    start: dict[str, Any]


class Responder:
    """Every response starts from the same weights and trains on the same `frames`, whoever it meets."""

    def __init__(self, runner: MatchRunner, like: RunSpec, frames: int, expected: int = 0) -> None:
        """`expected` is the number of responses to come, if compiling may be considered for them."""
        self.runner, self.device = runner, str(runner.simulator.device)
        self.spec = RunSpec(
            task=like.task,
            baseline=BEST_RESPONSE,
            seed=SEED,
            teams=dict.fromkeys(like.teams, catalog.describe(Plain)),
            frames=max(frames, 1),
            model=runner.simulator.task.model,
            schedule="simultaneous",
            ppo=SETTINGS,
            evaluation=Evaluation(points=0, final_episodes=1),
        )
        self.compiled = expected > 0 and sizing.worth_compiling([self.spec] * expected, self.device)
        self._reusable: dict[str, _Reusable] = {}

    def _trainer(self, team: str, sides: list) -> Trainer:
        stacked = isinstance(sides[0], Trained) and plays_stacked(sides[0].spec, team)

        def frozen(simulator: Simulator) -> Player:
            return frozen_player(sides[0], team, simulator, len(sides), self.compiled)

        shape, kept = (architecture(sides[0]), len(sides)), self._reusable.get(team)
        if kept and kept.shape == shape and stacked:
            kept.trainer.load_state_dict(kept.start)
        else:
            trainer = Trainer([self.spec] * len(sides), self.device, self.compiled, fixed={team: frozen})
            kept = self._reusable[team] = _Reusable(shape, trainer, trainer.state_dict())
        if stacked and isinstance(player := kept.trainer.players[team], PolicyPlayer):
            player.policy.load_weights([side.weights for side in sides])
        return kept.trainer

    def returns_left(self, team: str, sides: Sequence[Trained | Lineup | str]) -> list[float]:
        """What each of `sides`, which share an architecture, earns as `team` against its own response."""
        (other,) = set(self.runner.teams) - {team}
        size, pairings = min(len(sides), sizing.max_batch(self.spec, self.device)), []
        if not (isinstance(sides[0], Trained) and plays_stacked(sides[0].spec, team)):
            size = 1
        for chunk in chunks(sides, size):
            trainer = self._trainer(team, padded(chunk, size))
            while not trainer.finished:
                trainer.advance()
            for index, (side, outcome) in enumerate(zip(chunk, trainer.outcomes(), strict=False)):
                if outcome.error:
                    raise UsageError(f"The best response failed. {outcome.error}")
                response = Trained(self.spec, other, trainer.policy(index)["teams"][other])
                pairings.append(Pairing(self.runner.opposing(team, side, response), self.runner.blocks))
        return [earned[team] for earned in self.runner.returns(pairings)]
