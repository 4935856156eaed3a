"""The parts of an `Analysis`, for runs that share a task and a number of episodes.

Each method measures a group of runs with one architecture, and returns the fields to store for each.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import Any

from tom_bench.config.settings import GOOD
from tom_bench.evaluation import panel
from tom_bench.evaluation.exact import POKER, GameTree
from tom_bench.evaluation.exploitability import Exploitability, is_responded, scoring_frames
from tom_bench.evaluation.inspection import inspect
from tom_bench.evaluation.matches import SAMPLE, Frozen, MatchRunner, Pairing
from tom_bench.evaluation.minds import MindReader
from tom_bench.evaluation.policies import Fields, task_of, teams_of
from tom_bench.evaluation.strangers import Strangers
from tom_bench.launch import sizing
from tom_bench.rendering.animation import film
from tom_bench.results import reference
from tom_bench.results.ladder import DIFFICULTY, HELD_OUT
from tom_bench.store.folder import EPISODE
from tom_bench.store.formats import Scaled
from tom_bench.store.runs import ANCHOR, Run
from tom_bench.training.modes import task_facts

_GPU_SLOTS = 256


class Measures:
    def __init__(self, runs: Sequence[Run], device: str, **changed: Any) -> None:
        """`changed` holds task options under which to play, in place of those of training."""
        spec, self.changed = runs[0].spec, changed
        task = spec.task.model_copy(update={"options": spec.task.options | changed})
        self.runs, self.spec, self.device = runs, spec.model_copy(update={"task": task}), device
        self.task = task_of(self.spec)
        self.competitive = len(self.spec.teams) > 1
        self.scores = {team: self.task.scores[team] for team in self.spec.teams if team in self.task.scores}
        self.responded = [team for team in self.scores if is_responded(self.task, team)]
        self.panelled = [team for team in self.spec.teams if self.competitive and team not in self.responded]
        self.anchors = [each for each in runs if each.spec.baseline == ANCHOR and self.panelled]
        self._scales: dict[str, list[float]] = {}

    @cached_property
    def shipped(self) -> list[Run]:
        """The shipped panel, if the task's version and options are its own."""
        members = (
            reference.with_weights(reference.PANEL_SWEEP, self.spec.task.name) if self.competitive else []
        )
        plain = [run for run in members if run.spec.baseline == ANCHOR and not run.spec.variant]
        return [run for run in plain if run.task_settings == self.runs[0].task_settings]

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

    @property
    def scorers(self) -> str:
        """What the scores depend on, beside the run and its task."""
        return f"best responses of {scoring_frames(self.task)} frames" if self.responded else ""

    @cached_property
    def responses(self) -> Exploitability:
        return Exploitability(self.task, self.spec, self.runs, self.shipped, self.device)

    @cached_property
    def partners(self) -> Strangers | None:
        """Only a cooperative team of several agents can meet strangers."""
        if self.competitive or task_facts(self.spec)[0].teams[GOOD].agents == 1:
            return None
        return Strangers(self.runner, self.runs)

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

    def _against_script(self, team: str, sides: Sequence[Frozen]) -> list[float]:
        runner, opponent = self.runner, self.scores[team].opponent
        blocks = range(SAMPLE) if self.competitive else runner.blocks
        pairings = [Pairing(runner.opposing(team, side, opponent), blocks) for side in sides]
        return [earned[team] for earned in runner.returns(pairings)]

    def take_scales(self, run: Run) -> None:
        """Spare the best responses to the floor and the reference, which `run` has already stored."""
        for team, scaled in run.analysis.scaled.items():
            self._scales[team] = [scaled.floor, scaled.reference]

    def _scale(self, team: str) -> list[float]:
        """The returns of the floor and the reference."""
        if team not in self._scales:
            self._scales[team] = [
                self.responses.left_to_script(team, name)
                if team in self.responded
                else self._against_script(team, [name])[0]
                for name in (self.scores[team].floor, self.scores[team].reference)
            ]
        return self._scales[team]

    def scaled(self, group: Sequence[Run]) -> Fields:
        found: Fields = [
            {
                "scaled": {},
                "best_responses": dict(run.analysis.best_responses),
                "panel": dict(run.analysis.panel),
            }
            for run in group
        ]
        for team in _learners(group, self.scores):
            if team in self.responded:
                responses = self.responses.scoring(team, group)
                earned = [response.mean_return for response in responses]
                for fields, response in zip(found, responses, strict=True):
                    fields["best_responses"][team] = response
                    if team in fields["panel"]:
                        fields["panel"][team] = response.mean_return
            elif self.competitive or self.changed:
                earned = self._against_script(team, [teams_of(run)[team] for run in group])
            else:
                earned = [_own_return(run, team) for run in group]
            floor, top = self._scale(team)
            for fields, mean in zip(found, earned, strict=True):
                fields["scaled"][team] = Scaled(
                    opponent=self.scores[team].opponent, mean_return=mean, floor=floor, reference=top
                )
        return found

    @cached_property
    def _held_out(self) -> "Measures":
        return Measures(self.runs, self.device, **{HELD_OUT: True})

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
            left = {team: tree.left_to(teams_of(run)[team]) for team in run.spec.learning_teams}
            fields.append(
                {"exact_return_left": {team: left[team] for team in left if left[team] is not None}}
            )
        return fields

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


def _learners(group: Sequence[Run], teams: Iterable[str]) -> list[str]:
    """A fixed team is not a result of its run, so it gets no score."""
    return [team for team in teams if team in group[0].spec.learning_teams]


def _own_return(run: Run, team: str) -> float:
    """In self-play on the final episodes, which training has already measured."""
    earned = run.final(f"{team}/return")
    assert earned is not None
    return earned
