"""Training an opponent against a frozen team: a fresh one without beliefs, or the team's own."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from tom_bench import catalog
from tom_bench.config.settings import BEST_RESPONSE, PPO, Evaluation, RunSpec, TeamSettings
from tom_bench.envs.simulator import Simulator
from tom_bench.errors import UsageError
from tom_bench.evaluation.matches import Frozen, architecture, chunks, frozen, padded
from tom_bench.launch import sizing
from tom_bench.methods.base import Plain
from tom_bench.rollout.players import PolicyPlayer
from tom_bench.rollout.saved import Trained
from tom_bench.training.modes import plays_stacked
from tom_bench.training.trainer import Trainer

SEED = 2**31
"""Far from the reporting and the tuning seeds, so that the response has met no run's episodes."""
SETTINGS = PPO(envs=256, steps=25, epochs=4, minibatches=4, width=64, learning_rate=5e-3, entropy=0.01)
"""Spelt out, so that tuning the baselines' defaults does not move the yardstick."""
SHORT_GAME = 8
SHORT_SETTINGS = {"envs": 1024, "steps": 4, "epochs": 4, "minibatches": 1, "gae_lambda": 0.7}
SHORT_SETTINGS |= {"entropy": 0.15, "learning_rate": 4e-3, "final_rate": 0.0}
"""For episodes of at most `SHORT_GAME` steps. Luck decides most of such a return, so many small updates
would cost time and fit only the noise. The entropy keeps rare lines of play in view, and it costs little
in the end, as a response is also tried greedily.
"""
FURTHER_SHARE, SHORT_FURTHER_SHARE = 0.5, 0.25
"""Of a fresh opponent's frames, for one that has already been trained."""


@dataclass
class _Reusable:
    """A trainer that is wound back for each new frozen team, so that it is traced only once."""

    shape: tuple[str, str, int]
    trainer: Trainer
    start: dict[str, Any]


class Responder:
    """Every response trains on the same episodes, with the same settings, whoever it meets."""

    def __init__(self, simulator: Simulator, like: RunSpec, frames: int, expected: int = 0) -> None:
        """`expected` is the number of responses to come, if compiling may be considered for them."""
        self.device, short = str(simulator.device), simulator.layout.max_steps <= SHORT_GAME
        self.spec = RunSpec(
            task=like.task,
            baseline=BEST_RESPONSE,
            seed=SEED,
            teams=dict.fromkeys(like.teams, catalog.describe(Plain)),
            frames=max(frames, 1),
            model=simulator.task.model,
            schedule="simultaneous",
            ppo=SETTINGS.model_copy(update=SHORT_SETTINGS if short else {}),
            evaluation=Evaluation(points=0, final_episodes=1),
        )
        self._further_share = SHORT_FURTHER_SHARE if short else FURTHER_SHARE
        self.compiled = expected > 0 and sizing.worth_compiling([self.spec] * expected, self.device)
        self._reusable: dict[tuple[str, bool], _Reusable] = {}

    def fresh(self, team: str, sides: Sequence[Frozen]) -> list[Trained]:
        """An opponent for each of `sides`, which share an architecture and play `team`."""
        return self._train(self.spec, team, sides, [])

    def further(self, team: str, sides: Sequence[Frozen], opponents: Sequence[Trained]) -> list[Trained]:
        """Each of `opponents`, which share an architecture too, after more training against its side."""
        like, other = opponents[0].spec, opponents[0].team
        own, method = like.settings_of(other), like.teams[other]
        if "intrinsic_weight" in method.options:
            method = method.model_copy(update={"options": method.options | {"intrinsic_weight": 0.0}})
        kept = {
            "width": like.ppo_of(other).width,
            "entropy": SETTINGS.entropy,
            "learning_rate": SETTINGS.learning_rate,
        }
        if minibatches := own.algorithm.options.get("minibatches"):
            kept["envs"] = -(-self.spec.ppo.envs // minibatches) * minibatches
        networks = TeamSettings(algorithm=own.algorithm, model=like.model_of(other), share=own.share)
        changes = {
            "teams": self.spec.teams | {other: method},
            "team_settings": {other: networks},
            "ppo": self.spec.ppo.model_copy(update=kept),
            "frames": max(int(self._further_share * self.spec.frames), 1),
        }
        return self._train(self.spec.model_copy(update=changes), team, sides, opponents)

    def _trainer(self, spec: RunSpec, team: str, sides: list, starts: list[Trained]) -> Trainer:
        fixed = {team: partial(frozen, sides[0], team, runs=len(sides), compiled=self.compiled)}
        shape, place = (spec.model_dump_json(), architecture(sides[0]), len(sides)), (team, bool(starts))
        if (kept := self._reusable.get(place)) and kept.shape == shape and _stack(sides[0], *starts[:1]):
            kept.trainer.load_state_dict(kept.start)
        else:
            trainer = Trainer([spec] * len(sides), self.device, self.compiled, fixed=fixed)
            kept = self._reusable[place] = _Reusable(shape, trainer, trainer.state_dict())
        if _stack(sides[0]) and isinstance(player := kept.trainer.players[team], PolicyPlayer):
            player.policy.load_weights([side.weights for side in sides])
        if starts:
            kept.trainer.learners[starts[0].team].policy.load_weights([each.weights for each in starts])
        return kept.trainer

    def _train(
        self, spec: RunSpec, team: str, sides: Sequence[Frozen], starts: Sequence[Trained]
    ) -> list[Trained]:
        (other,) = set(spec.teams) - {team}
        size = min(len(sides), sizing.max_batch(spec, self.device)) if _stack(sides[0], *starts[:1]) else 1
        responses = []
        for chunk in chunks(range(len(sides)), size):
            places = padded(chunk, size)
            trainer = self._trainer(
                spec, team, [sides[i] for i in places], [starts[i] for i in places if starts]
            )
            while not trainer.finished:
                trainer.advance()
            for index, outcome in enumerate(trainer.outcomes()[: len(chunk)]):
                if outcome.error:
                    raise UsageError(f"The best response failed. {outcome.error}")
                responses.append(Trained(spec, other, trainer.policy(index)["teams"][other]))
        return responses


def _stack(*sides: Frozen) -> bool:
    """Whether other weights can take the place of each one's, in networks that are already traced."""
    return all(isinstance(side, Trained) and plays_stacked(side.spec, side.team) for side in sides)
