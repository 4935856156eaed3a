"""Random numbers as pure functions of integer keys (SplitMix64; Steele, Lea and Flood, 2014).

No generator has state. So a run's numbers depend on its seed alone, whatever shares its batch; they are
the same on every device; and resuming needs only the iteration's number.
"""

import hashlib
import math

import torch
from torch import Tensor


def _signed(value: int) -> int:
    return value - 2**64 if value >= 2**63 else value


_INCREMENT, _FIRST, _SECOND = map(_signed, (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB))


def _shifted(bits: Tensor, places: int) -> Tensor:
    """A logical right shift; torch's own keeps the sign."""
    return (bits >> places) & (2 ** (64 - places) - 1)


def key(*names: object) -> int:
    """The key of the stream with this name, such as `key("train", seed)`."""
    return _signed(int.from_bytes(hashlib.sha256(repr(names).encode()).digest()[:8]))


def child(keys: Tensor, index: Tensor | int) -> Tensor:
    """The `index`th key derived from each of `keys`, which must themselves come from `key` or from here."""
    bits = (keys + index) * _INCREMENT
    bits = (bits ^ _shifted(bits, 30)) * _FIRST
    bits = (bits ^ _shifted(bits, 27)) * _SECOND
    return bits ^ _shifted(bits, 31)


def split(keys: Tensor, count: int, start: int = 0) -> Tensor:
    """[...] -> [..., count]: the children from `start` on."""
    return child(keys.unsqueeze(-1), torch.arange(start, start + count, device=keys.device))


def uniform(keys: Tensor) -> Tensor:
    """One number per key, strictly between 0 and 1."""
    return (_shifted(keys, 41).float() + 0.5) / 2**23


def normal(uniforms: Tensor) -> Tensor:
    """Standard normal numbers from uniform ones."""
    return torch.erfinv(2 * uniforms - 1) * math.sqrt(2)
