"""One episode as a GIF, with what the agents believed at each step."""

import tempfile
from pathlib import Path

from tom_bench import keys
from tom_bench.envs.simulator import Simulator
from tom_bench.envs.task import Task
from tom_bench.rendering.drawing import animate
from tom_bench.rollout.episodes import Episodes
from tom_bench.rollout.players import Tensors
from tom_bench.store.folder import write_atomically


def _mind(outputs: Tensors) -> Tensors:
    belief = outputs[keys.BELIEF][0].cpu()
    if keys.SECOND_ORDER not in outputs:
        return {keys.BELIEF: belief}
    of_others = outputs[keys.SECOND_ORDER][0].cpu().unflatten(-1, (-1, belief.shape[-1]))
    return {keys.BELIEF: belief, keys.SECOND_ORDER: of_others}


def film(task: Task, played: Episodes, path: Path) -> None:
    """Draw the episode of the first environment."""

    def first(state: Tensors) -> Tensors:
        return {name: value[:1].to("cpu", copy=True) for name, value in state.items()}

    states, minds = [], []
    for step, _ in played:
        states.append(first(step.before.snapshot.state))
        minds.append({team: _mind(own) for team, own in step.outputs.items() if keys.BELIEF in own})
        if step.effect.done[0]:
            break
    states.append(first(step.after.snapshot.state))
    with tempfile.TemporaryDirectory() as folder:
        draft = Path(folder) / "episode.gif"
        animate(Simulator(task, 1), states, minds if minds[0] else None, draft)
        write_atomically(path, draft.read_bytes())
