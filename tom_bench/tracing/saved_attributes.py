"""Storing the plain attributes of a user's modules as tensors. Loading them runs no foreign code."""

import io
import pickle
from collections.abc import Container, Mapping
from typing import Any

import torch
from tensordict import TensorDict, TensorDictBase
from torch import Tensor, nn

from tom_bench.errors import UsageError
from tom_bench.tracing.attributes import code_of, defined_by_user, engines_attributes, plain_attributes, walk

_DATA = {
    "builtins": "bool bytearray complex dict float frozenset int list range set slice str tuple",
    "collections": "Counter OrderedDict defaultdict deque",
    "itertools": "count",
    "random": "Random",
    "types": "SimpleNamespace",
    "torch": "Generator Size device bool float32 float64 int32 int64",
    "numpy": "dtype ndarray scalar _reconstruct _frombuffer MT19937 PCG64 SeedSequence "
    "__generator_ctor __bit_generator_ctor __randomstate_ctor __pyx_unpickle_SeedSequence",
}
"""By package, all that a stored attribute may be built from, beside the user's own classes."""
_MODULES = {
    *_DATA,
    "torch._C",
    *(f"numpy.{core}.{part}" for core in ("core", "_core") for part in ("multiarray", "numeric")),
    *(f"numpy.random.{part}" for part in ("_pickle", "_mt19937", "_pcg64", "bit_generator")),
}
"""Where those names live. Importing any other module could run its code."""


class SavedAttributes:
    """Attributes that hold code, such as a function, are not stored: `build` makes them again."""

    def __init__(self, root: nn.Module) -> None:
        self.root, self.modules = root, dict(root.named_modules())
        code = (value for _, value, _ in walk(code_of(root), into_code=True) if isinstance(value, type))
        # These are stored by name, since a rebuilt module has its own of each.
        self.named: dict[str, Any] = {
            f"class {kind.__qualname__}": kind for kind in code if defined_by_user(kind)
        }
        self.named |= {f"module {name}": module for name, module in self.modules.items()}
        self.named |= {
            f"tensor {name}": value for name, value in (*root.named_parameters(), *root.named_buffers())
        }
        for path, module in self.modules.items():
            # A layer that was handed `self.progress` must go on seeing it change.
            self.named |= {f"{name} {path}": value for name, value in engines_attributes(module).items()}

    def unstorable(self) -> dict[str, Any]:
        """The attributes that `dump` leaves out, by their paths."""
        return {
            f"{path}.{name}": value
            for path, module in self.modules.items()
            for name, value in plain_attributes(module).items()
            if not self._survives(value)
        }

    def _survives(self, value: Any) -> bool:
        try:
            self._decode(self._encode(value))
        except Exception:
            return False
        return True

    def dump(self, left_out: Container[str] | None = None) -> dict[str, Tensor]:
        """A caller that has just asked for `unstorable` passes it in, since that pickles everything."""
        left_out = self.unstorable() if left_out is None else left_out
        return self._encode(
            {
                path: {k: v for k, v in plain_attributes(module).items() if f"{path}.{k}" not in left_out}
                for path, module in self.modules.items()
            }
        )

    def load(self, stored: Mapping[str, Tensor]) -> None:
        try:
            attributes = self._decode(stored)
        except (pickle.UnpicklingError, LookupError) as error:
            raise UsageError(f"A method's stored attributes cannot be read: {error}") from None
        for path, module in self.modules.items():
            for name, value in plain_attributes(module).items():
                if name not in attributes[path] and self._survives(value):
                    delattr(module, name)
            vars(module).update(attributes[path])

    def _encode(self, value: Any) -> dict[str, Tensor]:
        names = {id(each): name for name, each in self.named.items()}
        tensors: dict[int, tuple[str, Tensor]] = {}

        class Writer(pickle.Pickler):
            def persistent_id(self, each: Any) -> Any:
                if id(each) in names:
                    return "named", names[id(each)]
                if isinstance(each, Tensor):
                    return "tensor", tensors.setdefault(id(each), (str(len(tensors)), each))[0], each.is_cpu
                if isinstance(each, TensorDictBase):
                    return "tensordict", dict(each.items()), list(each.batch_size)
                return None

        Writer(buffer := io.BytesIO(), 4).dump(value)
        stored = {name: tensor.detach().to("cpu", copy=True) for name, tensor in tensors.values()}
        return stored | {"layout": torch.frombuffer(bytearray(buffer.getvalue()), dtype=torch.uint8).clone()}

    def _decode(self, stored: Mapping[str, Tensor]) -> Any:
        named, device = self.named, next(self.root.parameters()).device
        tensors: dict[str, Tensor] = {}

        class Reader(pickle.Unpickler):
            def persistent_load(self, reference: Any) -> Any:
                kind, what, *rest = reference
                if kind == "tensor" and what not in tensors:
                    tensors[what] = stored[what].to("cpu" if rest[0] else device, copy=True)
                if kind == "tensordict":
                    return TensorDict(what, rest[0])
                return tensors[what] if kind == "tensor" else named[what]

            def find_class(self, module: str, name: str) -> Any:
                if name not in _DATA.get(module.partition(".")[0], "").split() or module not in _MODULES:
                    raise pickle.UnpicklingError(f"{module}.{name} is not plain data")
                return super().find_class(module, name)

        return Reader(io.BytesIO(stored["layout"].numpy().tobytes())).load()
