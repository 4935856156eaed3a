"""The Sally-Anne test as a cooperative game."""

from typing import Any

import torch
from pydantic import Field
from torch import Tensor
from vmas.simulator.core import Agent, Landmark, World

from tom_bench.config.settings import GOOD, Settings
from tom_bench.envs.actions import choice, direction, one_hot
from tom_bench.envs.beliefs import Belief, Categorical
from tom_bench.envs.canvas import AMBER, BLUE, GREY, Canvas
from tom_bench.envs.particles import length, particle, pick, place, positions, steer, velocities
from tom_bench.envs.stacked import StackedTask
from tom_bench.envs.standard import TUNED_PPO
from tom_bench.envs.task import Controls, Memory, Score, script

BOXES = 3
TELLING_STEP = 9
SPREAD, REACH = 0.6, 0.25
"""How far the boxes are from the seeker's start, and how near to one counts as reaching it."""
NONE = -1


class FalseBelief(StackedTask):
    """An informant may pay to say where a prize is, which is worth it only if the seeker missed its move.

    The boxes lie in the directions of moves 1, 2 and 3, and those are the actions that name them.
    """

    name = "false_belief"
    frames = 4_000_000
    ppo = TUNED_PPO
    model = "gru"
    scores = {GOOD: Score("never_tell", "tell_if_missed")}
    controls = {GOOD: Controls("belief_repair", "nested_beliefs", "Communication")}
    first_box: Tensor
    last_box: Tensor
    move_step: Tensor
    glances: Tensor
    """[batch, steps]: whether the seeker is looking on each step up to the telling step."""
    named: Tensor

    class Options(Settings):
        telling_cost: float = Field(0.5, ge=0, le=2, description="What naming a box costs both agents")
        max_steps: int = Field(30, ge=15, le=1_000, description="Steps in an episode")

    def make_world(self, batch_dim: int, device: torch.device, **kwargs: Any) -> World:
        world = World(batch_dim, device)
        self.seeker, self.informant = particle("seeker"), particle("informant", movable=False)
        world.add_agent(self.seeker)
        world.add_agent(self.informant)
        for i in range(BOXES):
            world.add_landmark(Landmark(f"box_{i}", collide=False))
        return world

    def reset_world_at(self, env_index: int | None = None) -> None:
        sides = SPREAD * direction(torch.arange(1, 5, device=self.world.device))
        place([*self.world.landmarks, self.informant], sides.repeat(len(self.t), 1, 1), env_index)
        drawn = self.uniform(4 + TELLING_STEP + 1)
        first = (drawn[:, 0] * BOXES).long()
        shift = (drawn[:, 1] < 0.5) * (1 + (drawn[:, 2] * (BOXES - 1)).long())
        self.assign("first_box", first, env_index)
        self.assign("last_box", (first + shift) % BOXES, env_index)
        self.assign("move_step", 1 + (drawn[:, 3] * (TELLING_STEP - 1)).long(), env_index)
        self.assign("glances", drawn[:, 4:] < 0.5, env_index)
        self.assign("named", torch.full_like(first, NONE), env_index)

    def pre_step(self) -> None:
        self.seeker.state.force = self.seeker.state.force * (self.t > TELLING_STEP).unsqueeze(1)
        box = choice(self.informant) - 1
        self.named = torch.where((self.t == TELLING_STEP) & (box < BOXES), box, self.named)

    def prize(self) -> Tensor:
        return torch.where(self.t >= self.move_step, self.last_box, self.first_box)

    def looking(self, step: Tensor) -> Tensor:
        return (one_hot(step, TELLING_STEP + 1) * self.glances).sum(1) > 0

    def moved(self) -> Tensor:
        return self.prize() != self.first_box

    def missed(self) -> Tensor:
        return self.moved() & ~self.looking(self.move_step)

    def expected_box(self) -> Tensor:
        """Where a seeker that trusts its eyes and the informant would go."""
        return torch.where(
            self.named == NONE, torch.where(self.missed(), self.first_box, self.prize()), self.named
        )

    def just_told(self) -> Tensor:
        return (self.t == TELLING_STEP + 1) & (self.named != NONE)

    def phase(self) -> Tensor:
        """[batch, 3]: the start, the telling step, and the walk."""
        return torch.stack([self.t == 0, self.t == TELLING_STEP, self.t > TELLING_STEP], 1)

    def team_observation(self, agents: list[Agent]) -> Tensor:
        looking, told = self.looking(self.t), self.just_told()
        start, move = self.t == 0, (self.t == self.move_step) & self.moved()
        sees = torch.stack([start | (move & looking), start | move], 1)
        # A box that is seen and one that is named arrive in the same place, each for one step only.
        news = torch.where(sees, self.prize().unsqueeze(1), torch.where(told, self.named, NONE).unsqueeze(1))
        shared = torch.cat([torch.stack([looking, told], 1), self.phase()], 1).unsqueeze(1)
        return self.view(agents, one_hot(news, BOXES), shared, positions(agents), velocities(agents))

    def critic_state(self) -> Tensor:
        seeker = self.seeker.state
        boxes = one_hot(torch.stack([self.first_box, self.named], 1), BOXES)
        way = pick(positions(self.world.landmarks), self.prize().unsqueeze(1))[:, 0] - seeker.pos
        flags = torch.stack([self.moved(), self.missed(), self.named == self.prize()], 1)
        return self.overview(boxes, flags, self.phase(), seeker.pos, seeker.vel, way)

    def reached(self) -> Tensor:
        """[batch, boxes]."""
        return length(positions(self.world.landmarks) - self.seeker.state.pos.unsqueeze(1)) < REACH

    def found(self) -> Tensor:
        return (self.reached() * one_hot(self.prize(), BOXES)).sum(1)

    def done(self) -> Tensor:
        return super().done() | self.reached().any(1)

    def team_reward(self, agents: list[Agent]) -> Tensor:
        outcome = self.done() * (2 * self.found() - 1)
        return (outcome - self.options.telling_cost * self.just_told()).unsqueeze(1)

    def beliefs(self) -> dict[str, Belief]:
        return {"prize": Categorical(self.prize(), BOXES)}

    def conditions(self) -> dict[str, Tensor]:
        return {"true_belief": ~self.missed(), "false_belief": self.missed()}

    def behaviour(self, memory: Memory) -> dict[str, Tensor]:
        told, missed = (self.named != NONE).float(), self.missed()
        return {
            "found": self.found(),
            "told_if_missed": torch.where(missed, told, torch.nan),
            "told_if_seen": torch.where(self.moved() & ~missed, told, torch.nan),
            "told_if_unmoved": torch.where(self.moved(), torch.nan, told),
        }

    def draw(self, canvas: Canvas) -> None:
        for index, box in enumerate(self.world.landmarks):
            canvas.box(box.state.pos[0], 0.3, 0.3, GREY, filled=False)
            canvas.text(box.state.pos[0], f"box {index}", above=-0.22)
        canvas.circle(self.world.landmarks[self.prize()[0]].state.pos[0], 0.08, AMBER)
        canvas.agent(self.informant)
        canvas.agent(self.seeker)
        events = {
            "prize moved unseen" if self.missed()[0] else "prize moved in view": self.moved()[0],
            f"informant named box {int(self.named[0])}": self.named[0] != NONE,
        }
        canvas.caption = "; ".join(event for event, happened in events.items() if happened)
        if self.t[0] <= TELLING_STEP:
            looking = self.looking(self.t)[0] | (self.t[0] == 0)
            canvas.text(self.seeker.state.pos[0], "looking" if looking else "looking away", BLUE, above=-0.12)

    def tell_if(self, wanted: Tensor) -> Tensor:
        """[batch, 2]: the seeker walks to the box it expects; the informant names the prize if `wanted`."""
        goal = pick(positions(self.world.landmarks), self.expected_box().unsqueeze(1))
        return torch.cat([steer([self.seeker], goal), (wanted * (self.prize() + 1)).unsqueeze(1)], 1)

    @script(GOOD)
    def never_tell(self, agents: list[Agent], memory: Memory) -> Tensor:
        """Say nothing."""
        return self.tell_if(torch.zeros_like(self.t))

    @script(GOOD)
    def always_tell(self, agents: list[Agent], memory: Memory) -> Tensor:
        """Name the prize's box in every episode."""
        return self.tell_if(torch.ones_like(self.t))

    @script(GOOD)
    def tell_if_moved(self, agents: list[Agent], memory: Memory) -> Tensor:
        """Name it if the prize moved, whatever the seeker saw."""
        return self.tell_if(self.moved())

    @script(GOOD)
    def tell_if_missed(self, agents: list[Agent], memory: Memory) -> Tensor:
        """Name it only if the seeker's belief is false."""
        return self.tell_if(self.missed())
