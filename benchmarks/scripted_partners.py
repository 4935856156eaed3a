"""The open challenges, each with one agent played by a script, to see whether the rest can learn."""

import torch

from tom_bench import Score, catalog
from tom_bench.envs.actions import FORCE, direction


class ScriptedAdversary(catalog.load_task("informed_deception")):
    """The adversary always plays `follow`."""

    name = "informed_deception_scripted_adversary"
    scores = {"good": Score("informed", "cover", opponent="follow")}

    def pre_step(self):
        self.adversary.state.force = FORCE * direction(self.follow([self.adversary], {})[:, 0])


class ScriptedReceiver(catalog.load_task("covert_message")):
    """The receiver always subtracts the key from what it hears."""

    name = "covert_message_scripted_receiver"

    def post_step(self):
        super().post_step()
        decoded = (self.message - self.key) % self.options.n_symbols
        receiver = torch.where(self.t == 2, decoded, self.guesses[:, 0])
        self.guesses = torch.stack([receiver, self.guesses[:, 1]], 1)


class ScriptedSeeker(catalog.load_task("false_belief")):
    """The seeker always trusts its eyes and the informant."""

    name = "false_belief_scripted_seeker"
    frames = 2_000_000

    def pre_step(self):
        self.seeker.state.force = FORCE * direction(self.never_tell(self.world.agents, {})[:, 0])
        super().pre_step()
