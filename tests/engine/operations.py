from torch.utils._python_dispatch import TorchDispatchMode


class Operations(TorchDispatchMode):
    """The `names` of the operations that run, with those of `views` apart."""

    def __init__(self):
        super().__init__()
        self.names, self.views = [], []

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        (self.views if func.is_view else self.names).append(func.overloadpacket.__name__)
        return func(*args, **kwargs or {})
