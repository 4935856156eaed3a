"""Users' files, written from the body of a class."""

import textwrap

HEADER = """
import collections, copy, itertools, random, time

import numpy as np
import torch
from pydantic import Field
from tensordict.nn import TensorDictModule
from torch import nn

from tom_bench import MAPPO, FirstOrder, Method, Model, Network, keys
from tom_bench.models.layers import MLP, scale
"""


def write(folder, body="", *, build="", reward="", loss="", before="", base="Method", name="idea"):
    """A file with one class. `build` is statements; `reward` and `loss` are statements and then a value."""
    parts = [f"name = {name!r}", textwrap.dedent(body)]
    if build:
        parts.append(_hook("build(self)", "super().build()", build, None))
    if reward:
        first = "own = rollout[self.plan.team]\nr = own[keys.REWARD]\nones = torch.ones_like(r)"
        parts.append(_hook("intrinsic_reward(self, rollout)", first, reward, "{}"))
    if loss:
        result = "super().losses(batch) | {{'loss_x': {}}}"
        parts.append(_hook("losses(self, batch)", "x = batch[keys.OBSERVATION]", loss, result))
    path = folder / f"{name}.py"
    source = textwrap.indent("\n".join(parts), "    ")
    path.write_text(f"{HEADER}\n{textwrap.dedent(before)}\n\nclass Idea({base}):\n{source}\n")
    return path


def _hook(signature, first, code, result):
    *lines, last = textwrap.dedent(code).strip().splitlines()
    lines = [first, "size = self.plan.own.observation_size", *lines]
    lines.append(last if result is None else f"return {result.format(last)}")
    return f"def {signature}:\n" + textwrap.indent("\n".join(lines), "    ")


def head(module, size, reads="keys.OBSERVATION"):
    """Statements for `build`: a head whose output the actor reads."""
    return f"self.heads['c'] = TensorDictModule({module}, [{reads}], ['c'])\nself.actor_inputs['c'] = {size}"


def line_of(path, text):
    """FILE:LINE of the first line that holds `text`."""
    return f"{path}:{next(n for n, line in enumerate(path.read_text().splitlines(), 1) if text in line)}"


STOCK = {
    "before": """
    class Encoder(nn.Module):
        def __init__(self, size):
            super().__init__()
            self.place, self.lift = nn.Embedding(size, 8), nn.Linear(1, 8)
            self.attend = nn.TransformerEncoderLayer(8, 2, 16, dropout=0.1, batch_first=True)
            self.lstm = nn.LSTM(8, 8, batch_first=True)
            self.norm, self.drop = nn.LayerNorm(8), nn.Dropout(0.2)

        def forward(self, x):
            tokens = self.lift(x.reshape(-1, x.shape[-1], 1)) + self.place(torch.arange(x.shape[-1]))
            last = self.lstm(self.attend(tokens))[0][:, -1]
            return self.drop(self.norm(last)).view(*x.shape[:-1], 8)
    """,
    "build": """
    self.heads["code"] = TensorDictModule(Encoder(size), [keys.OBSERVATION], ["code"])
    self.actor_inputs["code"] = 8
    self.decoder = nn.Linear(8, size)
    """,
    "loss": "(self.decoder(batch['code']) - x).square().mean()",
}
"""A method made of stock modules, with dropout."""
