"""VMAS's `simple_tag`. Its reward selects rows with a mask, so it cannot be traced."""

from vmas.scenarios.mpe.simple_tag import Scenario

from tom_bench import Continuous, Settings, Task


class Tag(Task, Scenario):
    name = "tag"

    class Options(Settings):
        max_steps: int = 25

    def beliefs(self):
        return {"velocity": Continuous(self.good_agents()[0].state.vel)}
