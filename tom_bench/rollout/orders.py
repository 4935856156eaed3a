"""Each order of belief at one step: what is exactly right, and what a team's heads make of it.

Order 1 is about the world, and has one row. A higher order has a row for each chain of `layout.minds[order]`.
"""

from torch import Tensor

from tom_bench import keys
from tom_bench.envs.simulator import Layout, Snapshot
from tom_bench.rollout.players import Tensors

Orders = dict[int, Tensor]


def exact_beliefs(layout: Layout, snapshot: Snapshot) -> Orders:
    """By order, [batch, rows, size]: the truth, and then the characters' minds."""
    labels = {1: snapshot.truth} | {order: snapshot.minds[keys.minds(order)] for order in layout.minds}
    return {order: label.unflatten(-1, (-1, layout.beliefs.size)) for order, label in labels.items()}


def held_beliefs(layout: Layout, outputs: Tensors) -> Orders:
    """By order, [batch, agents, rows, size], for the orders that have a head among a team's `outputs`."""
    size, learners = layout.beliefs.size, sum(team.agents for team in layout.teams.values())
    heads = {1: outputs.get(keys.BELIEF)} | {order: outputs.get(f"order_{order}") for order in layout.minds}
    if 2 in heads and heads[2] is None and keys.SECOND_ORDER in outputs:
        # The paper's B has a row for each learner before those of the characters.
        heads[2] = outputs[keys.SECOND_ORDER][..., learners * size :]
    rows = {1: 1} | {order: len(chains) for order, chains in layout.minds.items()}
    return {
        order: head.unflatten(-1, (rows[order], size))
        for order, head in heads.items()
        if head is not None and head.shape[-1] == rows[order] * size
    }
