"""Bringing a trainer's stored state up to the present format."""

from typing import Any


def from_format_1(state: dict[str, Any]) -> dict[str, Any]:
    """Format 1 had only MAPPO, whose value statistics were [3, runs], and stored no method's own state."""
    tensors = state["tensors"]
    learners = {
        team: {
            "optimiser": learner["optimiser"],
            "updates": learner["updates"],
            "buffers": {"algorithm.moments": learner["moments"].T},
            "attributes": {},
        }
        for team, learner in tensors["learners"].items()
    }
    snapshot = tensors["position"]["snapshot"] | {"minds": {}, "legal": {}}
    position = tensors["position"] | {"snapshot": snapshot}
    return state | {"matchmaker": None, "tensors": tensors | {"learners": learners, "position": position}}
