"""One episode as a GIF, with what the agents believed at each step."""

import tempfile
from pathlib import Path

from tom_bench import keys
from tom_bench.envs.simulator import Simulator
from tom_bench.envs.task import Task
from tom_bench.rendering.drawing import animate
from tom_bench.rollout.episodes import Episodes
from tom_bench.rollout.orders import head_of
from tom_bench.rollout.players import Tensors
from tom_bench.store.folder import write_atomically


def film(task: Task, played: Episodes, path: Path) -> None:
    """Draw the episode of the first environment."""
    simulator = Simulator(task, 1)

    def first(state: Tensors) -> Tensors:
        return {name: value[:1].to("cpu", copy=True) for name, value in state.items()}

    heads = {keys.BELIEF, keys.SECOND_ORDER, *map(head_of, simulator.layout.minds)}
    states, thoughts = [], []
    for step, _ in played:
        states.append(first(step.before.snapshot.state))
        thoughts.append(
            {
                team: {key: own[key][0].cpu() for key in heads & own.keys()}
                for team, own in step.outputs.items()
            }
        )
        if step.effect.done[0]:
            break
    states.append(first(step.after.snapshot.state))
    with tempfile.TemporaryDirectory() as folder:
        draft = Path(folder) / "episode.gif"
        animate(simulator, states, thoughts if any(thoughts[0].values()) else None, draft)
        write_atomically(path, draft.read_bytes())
