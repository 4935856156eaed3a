"""The parts of an `Analysis`, for runs that share a task, a budget and a number of episodes.

Each method measures a group of runs with one architecture, and returns the fields to store for each.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import Any

from tom_bench.envs.task import BEST_RESPONSE, Score, Task
from tom_bench.evaluation import panel
from tom_bench.evaluation.crossplay import with_strangers
from tom_bench.evaluation.exact import POKER, GameTree
from tom_bench.evaluation.inspection import inspect
from tom_bench.evaluation.matches import SAMPLE, MatchRunner, Pairing
from tom_bench.evaluation.minds import MindReader
from tom_bench.evaluation.policies import task_of, teams_of
from tom_bench.evaluation.responses import Responder
from tom_bench.launch import sizing
from tom_bench.rendering.animation import film
from tom_bench.results.ladder import DIFFICULTY, HELD_OUT
from tom_bench.rollout.players import PolicyPlayer
from tom_bench.rollout.saved import Lineup, Trained
from tom_bench.store.folder import EPISODE
from tom_bench.store.formats import Scaled
from tom_bench.store.runs import ANCHOR, Run

SCORING_SHARE = 0.05
"""Of the task's standard budget, for the best response that scores a team."""
EXPLOITING_SHARE = 0.5
"""Of the run's budget, for the opponent that measures exploitability: one alternating team's share."""
_GPU_SLOTS = 256
_MOST_STRANGERS = 16

Fields = list[dict[str, Any]]


class Measures:
    def __init__(self, runs: Sequence[Run], shipped: Sequence[Run], device: str, **changed: Any) -> None:
        """`changed` holds task options under which to play, in place of those of training."""
        spec, self.changed = runs[0].spec, changed
        task = spec.task.model_copy(update={"options": spec.task.options | changed})
        self.runs, self.spec, self.device = runs, spec.model_copy(update={"task": task}), device
        self.task = task_of(self.spec)
        self.competitive = len(self.spec.teams) > 1
        self.scores = {team: self.task.scores[team] for team in self.spec.teams if team in self.task.scores}
        self.responded = [team for team, score in self.scores.items() if score.opponent == BEST_RESPONSE]
        self.panelled = [team for team in self.spec.teams if self.competitive and team not in self.responded]
        self.anchors = [each for each in runs if each.spec.baseline == ANCHOR and self.panelled]
        settings = runs[0].task_settings
        self.shipped = [run for run in shipped if self.panelled and run.task_settings == settings]
        self._scales: dict[str, list[float]] = {}

    @cached_property
    def together(self) -> int:
        """How many runs share the runner. On a CPU one, so its numbers never depend on what else is due."""
        if self.device == "cpu":
            return 1
        slots = min(sizing.max_batch(self.spec, self.device), _GPU_SLOTS)
        return max(1, min(slots // SAMPLE, len(self.runs)))

    @cached_property
    def runner(self) -> MatchRunner:
        return MatchRunner(
            self.task, self.spec.evaluation.final_episodes, self.device, SAMPLE * self.together
        )

    @cached_property
    def _scorer(self) -> Responder:
        return Responder(self.runner, self.spec, int(SCORING_SHARE * self.task.frames))

    @cached_property
    def _exploiter(self) -> Responder:
        compiled = sum(each.record.provenance.get("mode", "").startswith("compiled") for each in self.runs)
        return Responder(self.runner, self.spec, int(EXPLOITING_SHARE * self.spec.frames), compiled)

    @property
    def of_this_task(self) -> list[Callable[[Sequence[Run]], Fields]]:
        """The measures that apply only to some tasks."""
        options = self.spec.task.options
        found: list[Callable[[Sequence[Run]], Fields]] = []
        if DIFFICULTY in options or self.runner.simulator.layout.minds:
            found.append(self.minds)
        if options.get(HELD_OUT) is False:
            found.append(self.held_out)
        if self.spec.task.name in POKER:
            found.append(self.exact_exploitability)
        return found

    def self_play(self, group: Sequence[Run]) -> Fields:
        return inspect(self.runner, [teams_of(run) for run in group], intervene=not group[0].tuning)

    def _scored_returns(
        self, team: str, score: Score, sides: Sequence[Trained | Lineup | str]
    ) -> list[float]:
        if score.opponent == BEST_RESPONSE:
            return self._scorer.returns_left(team, sides)
        runner = self.runner
        blocks = range(SAMPLE) if self.competitive else runner.blocks
        pairings = [Pairing(runner.opposing(team, side, score.opponent), blocks) for side in sides]
        return [earned[team] for earned in runner.returns(pairings)]

    def scaled(self, group: Sequence[Run]) -> Fields:
        found: list[dict[str, Scaled]] = [{} for _ in group]
        for team in _learners(group, self.scores):
            score = self.scores[team]
            if team not in self._scales:
                scripts = score.floor, score.reference
                self._scales[team] = [self._scored_returns(team, score, [name])[0] for name in scripts]
            floor, reference = self._scales[team]
            earned = (
                self._scored_returns(team, score, [teams_of(run)[team] for run in group])
                if self.competitive or self.changed
                else [_own_return(run, team) for run in group]
            )
            for scaled, mean in zip(found, earned, strict=True):
                scaled[team] = Scaled(
                    opponent=score.opponent, mean_return=mean, floor=floor, reference=reference
                )
        return [{"scaled": scaled} for scaled in found]

    @cached_property
    def _held_out(self) -> "Measures":
        return Measures(self.runs, [], self.device, **{HELD_OUT: True})

    def held_out(self, group: Sequence[Run]) -> Fields:
        return [{"held_out": fields["scaled"]} for fields in self._held_out.scaled(group)]

    @cached_property
    def _mind_reader(self) -> MindReader:
        return MindReader(self.runner)

    def minds(self, group: Sequence[Run]) -> Fields:
        return [{"minds": self._mind_reader.read(teams_of(run))} for run in group]

    @cached_property
    def _game_tree(self) -> GameTree:
        return GameTree(self.task)

    def exact_exploitability(self, group: Sequence[Run]) -> Fields:
        tree, fields = self._game_tree, []
        for run in group:
            left = {
                team: tree.return_left(team, PolicyPlayer(side.policy(tree.simulator.layout), traced=False))
                for team, side in teams_of(run).items()
                if isinstance(side, Trained)
            }
            fields.append(
                {"exact_return_left": {team: left[team] for team in left if left[team] is not None}}
            )
        return fields

    def strangers_of(self, run: Run) -> list[Run]:
        """Runs that differ only in their seed, if symmetries let each team settle on its own code."""
        if not self._has_conventions:
            return []
        kind = run.spec.baseline, run.spec.variant
        alike = [other for other in self.runs if (other.spec.baseline, other.spec.variant) == kind]
        return panel.opponents(run, alike, _MOST_STRANGERS)

    @cached_property
    def _has_conventions(self) -> bool:
        """Asked of a built task, and only of one that declares symmetries, as building takes time."""
        if self.competitive or type(self.task).symmetries is Task.symmetries:
            return False
        task = self.runner.simulator.task
        return len(task.world.policy_agents) > 1 and bool(task.symmetries())

    def strangers(self, group: Sequence[Run]) -> Fields:
        return [{"with_strangers": with_strangers(self.runner, run, self.strangers_of(run))} for run in group]

    def panel(self, group: Sequence[Run]) -> Fields:
        """Comes after `scaled`, whose best responses it reports."""
        if not self.competitive:
            own = [{team: _own_return(run, team) for team in teams_of(run)} for run in group]
            return [{"panel": earned, "panel_name": "the team's own return"} for earned in own]
        panels = [panel.panel_for(run, self.anchors) for run in group]
        fields = []
        for run, earned in zip(
            group,
            panel.panel_returns(self.runner, group, panels, _learners(group, self.panelled)),
            strict=True,
        ):
            scaled = run.analysis.scaled
            responded = {team: scaled[team].mean_return for team in self.responded if team in scaled}
            names = [f"a trained best response to the {team} team" for team in responded]
            name = ", and otherwise ".join(names + [panel.NAME] * bool(earned)) or panel.MISSING
            fields.append({"panel": responded | earned, "panel_name": name})
        return fields

    def reference_panel(self, group: Sequence[Run]) -> Fields:
        teams = _learners(group, self.panelled)
        returns = panel.panel_returns(self.runner, group, [self.shipped] * len(group), teams)
        return [{"reference_panel": earned} for earned in returns]

    def episode(self, group: Sequence[Run]) -> Fields:
        for run in group:
            _, played = self.runner.play([(Pairing(teams_of(run), [0]), 0)])
            film(self.task, played, run.folder / EPISODE)
        return [{} for _ in group]

    def exploitability(self, group: Sequence[Run]) -> Fields:
        left = {
            team: self._exploiter.returns_left(team, [teams_of(run)[team] for run in group])
            for team in group[0].spec.learning_teams
        }
        return [{"exploitability": {team: left[team][index] for team in left}} for index in range(len(group))]


def _learners(group: Sequence[Run], teams: Iterable[str]) -> list[str]:
    """A fixed team is not a result of its run, so it gets no score."""
    return [team for team in teams if team in group[0].spec.learning_teams]


def _own_return(run: Run, team: str) -> float:
    """In self-play on the final episodes, which training has already measured."""
    earned = run.final(f"{team}/return")
    assert earned is not None
    return earned
