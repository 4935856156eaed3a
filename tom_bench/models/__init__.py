"""Networks: the model contract, the built-in models, the heads, and layers with weights for each run."""

from tom_bench.models.base import Model
from tom_bench.models.lstm import Lstm
from tom_bench.models.stacked import Gru, Mlp
from tom_bench.models.transformer import Transformer

BUILT_IN: dict[str, type[Model]] = {model.name: model for model in (Mlp, Gru, Lstm, Transformer)}
