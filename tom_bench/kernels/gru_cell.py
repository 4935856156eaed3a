"""PyTorch's GRU equations and their derivative, for tensors and for Halide's expressions alike.

Gates from the input come in the order (reset, update, new), and gates from the memory in the order (new,
reset, update). The two gradients then overlap in one buffer of four parts.
"""

from collections.abc import Callable, Sequence
from typing import Any


def cell(
    from_input: Sequence[Any], from_memory: Sequence[Any], memory: Any, sigmoid: Callable[[Any], Any]
) -> list[Any]:
    """The next memory, and then what `cell_gradients` needs."""
    input_reset, input_update, input_new = from_input
    memory_new, memory_reset, memory_update = from_memory
    reset, update = sigmoid(input_reset + memory_reset), sigmoid(input_update + memory_update)
    new = 2 * sigmoid(2 * (input_new + reset * memory_new)) - 1  # tanh, by way of the cheaper sigmoid.
    return [new + update * (memory - new), memory, memory_new, reset, update, new]


def cell_gradients(
    d_hidden: Any, memory: Any, memory_new: Any, reset: Any, update: Any, new: Any
) -> list[Any]:
    """The memory's gradient apart from the gates, and then the four parts of theirs."""
    d_new = d_hidden * (1 - update) * (1 - new * new)
    d_update = d_hidden * (memory - new) * update * (1 - update)
    return [d_hidden * update, d_new * reset, d_new * memory_new * reset * (1 - reset), d_update, d_new]
