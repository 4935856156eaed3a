"""The bars beside an animation: what is so, and what each agent thinks."""

from typing import NamedTuple

from PIL import Image, ImageDraw
from torch import Tensor

from tom_bench import keys
from tom_bench.config.settings import ADVERSARY
from tom_bench.envs.canvas import BLUE, GREEN, INK, RED, Colour
from tom_bench.envs.simulator import Simulator
from tom_bench.envs.task import Chain
from tom_bench.rendering.bars import Bars, font, rgb
from tom_bench.rollout.orders import Orders, held_beliefs

Thoughts = dict[str, dict[str, Tensor]]
"""By team, the outputs of its heads in one environment, each [agents, ...]."""

_LABELS, _TOP, _ROW = 168, 44, 27
_AGENTS_PER_TEAM, _CHAINS_PER_ORDER, _THINKERS = 3, 12, 2


def _colour(team: str) -> Colour:
    return RED if team == ADVERSARY else BLUE


class _Row(NamedTuple):
    label: str
    colour: tuple[int, ...]
    team: str
    agent: int
    other: int | None = None
    """Whom the agent is thinking of, among all the learners. None for its own belief."""


class BeliefPanel:
    """The truth, each agent's beliefs, and what it thinks that the other agents believe."""

    def __init__(self, simulator: Simulator, thoughts: Thoughts, truths: list[list[float]]) -> None:
        self.rows, complete = _rows(simulator, thoughts)
        self.bars, self.size = Bars(simulator, truths, 320, 20), simulator.layout.beliefs.size
        legend = "Bars: probability or value. Black ticks: the truth."
        if not complete or not self.bars.complete:
            legend += "\nOnly the first agents and values are shown."
        bottom = _TOP + (1 + len(self.rows)) * _ROW
        self.background = Image.new("RGB", (max(_LABELS + self.bars.width, 300), bottom + 36), "white")
        pen = ImageDraw.Draw(self.background)
        pen.text((4, bottom + 4), legend, rgb(INK), font(10))
        self.bars.heading(pen, _LABELS, 8)
        labels = [(4, "truth"), *((4 if row.other is None else 16, row.label) for row in self.rows)]
        for number, (left, label) in enumerate(labels):
            pen.text((left, _TOP + number * _ROW + 10), label, rgb(INK), font(11), "lm")

    def render(self, thoughts: Thoughts, exact: Orders) -> Image.Image:
        image, truth = self.background.copy(), exact[1][0, 0].tolist()
        pen = ImageDraw.Draw(image)
        self.bars.row(pen, _LABELS, _TOP, truth, rgb(GREEN))
        for number, row in enumerate(self.rows, 1):
            own = thoughts[row.team]
            held = own[keys.BELIEF if row.other is None else keys.SECOND_ORDER][row.agent]
            values = held.reshape(-1, self.size)[row.other or 0].tolist()
            self.bars.row(pen, _LABELS, _TOP + number * _ROW, values, row.colour, truth)
        return image


def _rows(simulator: Simulator, thoughts: Thoughts) -> tuple[list[_Row], bool]:
    """The rows to draw, and whether they cover every agent."""
    everyone = [
        (team, i, agent) for team, agents in simulator.teams.items() for i, agent in enumerate(agents)
    ]
    shown = [(k, team, i, agent) for k, (team, i, agent) in enumerate(everyone) if i < _AGENTS_PER_TEAM]
    rows = []
    for _, team, index, agent in shown:
        if keys.BELIEF not in thoughts.get(team, {}):
            continue
        rows.append(_Row(f"{agent.name[:16]} believes", rgb(_colour(team)), team, index))
        if keys.SECOND_ORDER in thoughts[team]:
            rows += [
                _Row(f"thinks {other.name[:10]} believes", rgb(_colour(team), 0.55), team, index, k)
                for k, _, _, other in shown
                if other is not agent
            ]
    return rows, len(shown) == len(everyone)


class MindPanel:
    """A row for the world and for each character's mind: as it really is, and as each agent thinks it is."""

    _TOP, _ROW = 62, 19

    def __init__(self, simulator: Simulator, thoughts: Thoughts, truths: list[list[float]]) -> None:
        self.layout, self.bars = simulator.layout, Bars(simulator, truths, 200, 14)
        chains: dict[int, tuple[Chain, ...]] = {1: ((),), **self.layout.minds}
        self.rows = [(order, row) for order, each in chains.items() for row in range(len(each))]
        thinkers = [
            (team, index, agent.name)
            for team in thoughts
            for index, agent in enumerate(simulator.teams[team])
            if self._held(thoughts, team)
        ]
        complete = len(thinkers) <= _THINKERS and max(map(len, chains.values())) <= _CHAINS_PER_ORDER
        self.rows, self.thinkers = [r for r in self.rows if r[1] < _CHAINS_PER_ORDER], thinkers[:_THINKERS]
        labels = [_chain_label(chains[order][row]) for order, row in self.rows]
        headings = ["really", *(f"as {name[:16]} thinks" for *_, name in self.thinkers)]
        self.left = 14 + round(max(map(font(11).getlength, labels)))
        self.pitch = max(self.bars.width, 16 + round(max(map(font(13).getlength, headings))))

        legend = "Bars: probability or value." + " Black ticks: the exact belief." * bool(thinkers)
        if not complete or not self.bars.complete:
            legend += "\nOnly the first minds, agents and values are shown."
        bottom, width = self._TOP + len(labels) * self._ROW, self.left + len(headings) * self.pitch
        self.background = Image.new("RGB", (max(width, 300), bottom + 36), "white")
        pen = ImageDraw.Draw(self.background)
        pen.text((4, bottom + 4), legend, rgb(INK), font(10))
        for column, heading in enumerate(headings):
            pen.text((self.left + column * self.pitch, 5), heading, rgb(INK), font(13))
            self.bars.heading(pen, self.left + column * self.pitch, 26)
        for number, label in enumerate(labels):
            pen.text((4, self._TOP + number * self._ROW + 7), label, rgb(INK), font(11), "lm")

    def _held(self, thoughts: Thoughts, team: str) -> Orders:
        """By order, [agents, rows, size]."""
        return held_beliefs(self.layout, {key: value.flatten(1) for key, value in thoughts[team].items()})

    def render(self, thoughts: Thoughts, exact: Orders) -> Image.Image:
        image = self.background.copy()
        pen, held = ImageDraw.Draw(image), {team: self._held(thoughts, team) for team in thoughts}
        for number, (order, row) in enumerate(self.rows):
            top, real = self._TOP + number * self._ROW, exact[order][0, row].tolist()
            self.bars.row(pen, self.left, top, real, rgb(GREEN))
            for column, (team, agent, _) in enumerate(self.thinkers, 1):
                if order in held[team]:
                    values, left = held[team][order][agent, row].tolist(), self.left + column * self.pitch
                    self.bars.row(pen, left, top, values, rgb(_colour(team)), real)
        return image


def _chain_label(chain: Chain) -> str:
    return " ".join(f"{name[:12]} thinks" for name in chain) or "the world"


def panels_for(
    simulator: Simulator, thoughts: Thoughts, truths: list[list[float]]
) -> list[BeliefPanel | MindPanel]:
    """From top to bottom. A lone agent's belief about the world is already the first row of its minds."""
    has_minds, agents = bool(simulator.layout.minds), sum(map(len, simulator.teams.values()))
    has_beliefs = any(keys.BELIEF in own for own in thoughts.values()) and (agents > 1 or not has_minds)
    kinds = [BeliefPanel] * has_beliefs + [MindPanel] * has_minds
    return [kind(simulator, thoughts, truths) for kind in kinds]
