"""Each order of belief at one step: what is exactly right, and what a team's heads make of it.

Order 1 is about the world, and has one row. A higher order has a row for each chain of `layout.minds[order]`.
"""

from torch import Tensor

from tom_bench import keys
from tom_bench.envs.simulator import Layout
from tom_bench.rollout.players import Tensors

Orders = dict[int, Tensor]


def head_of(order: int) -> str:
    """The key under which a method writes its beliefs of this order: [agents, rows * size] probabilities."""
    return keys.BELIEF if order == 1 else f"order_{order}"


def exact_beliefs(layout: Layout, truth: Tensor, minds: Tensors) -> Orders:
    """By order, [batch, rows, size]: the truth, and then the characters' minds."""
    labels = {1: truth} | {order: minds[keys.minds(order)] for order in layout.minds}
    return {order: label.unflatten(-1, (-1, layout.beliefs.size)) for order, label in labels.items()}


def held_beliefs(layout: Layout, outputs: Tensors) -> Orders:
    """By order, [..., agents, rows, size], for the orders that have a head among a team's `outputs`."""
    size, learners = layout.beliefs.size, sum(team.agents for team in layout.teams.values())
    heads = {order: outputs.get(head_of(order)) for order in (1, *layout.minds)}
    if 2 in heads and heads[2] is None and keys.SECOND_ORDER in outputs:
        # The paper's B has a row for each learner before those of the characters.
        heads[2] = outputs[keys.SECOND_ORDER][..., learners * size :]
    rows = {1: 1} | {order: len(chains) for order, chains in layout.minds.items()}
    return {
        order: head.unflatten(-1, (rows[order], size))
        for order, head in heads.items()
        if head is not None and head.shape[-1] == rows[order] * size
    }
