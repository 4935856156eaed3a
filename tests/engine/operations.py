from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves


class Operations(TorchDispatchMode):
    """Records the operations that run."""

    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        result = func(*args, **kwargs or {})
        self.calls.append((func, args, kwargs or {}, result))
        return result

    def names(self, views=True):
        return [func.overloadpacket.__name__ for func, *_ in self.calls if views or not func.is_view]

    def replay(self):
        """As a CUDA graph does: the same operations on the same memory, without the Python between them."""
        for func, args, kwargs, result in self.calls:
            if not func.is_view:
                for old, new in zip(tree_leaves(result), tree_leaves(func(*args, **kwargs)), strict=True):
                    if old is not new:
                        old.copy_(new)
