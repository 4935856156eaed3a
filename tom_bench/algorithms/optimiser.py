"""Adam with a step size and a gradient clip for each run, on one flat buffer."""

from collections.abc import Iterable

import torch
from torch import Tensor

BETAS, EPSILON = (0.9, 0.999), 1e-5


class Adam:
    """`state` is [3, runs, parameters]: the weights and both moments. The networks' parameters become views
    of it, so one step is a handful of kernels however many layers there are.
    """

    def __init__(self, groups: Iterable[Iterable[Tensor]], runs: int) -> None:
        """Each group is clipped by itself. A parameter that several groups share belongs to the first."""
        first: dict[Tensor, int] = {}
        for index, group in enumerate(groups):
            for parameter in group:
                if parameter.requires_grad and parameter.numel():
                    first.setdefault(parameter, index)
        self.parameters = list(first)
        self.groups = [
            [each for each in first if first[each] == index] for index in sorted({*first.values()})
        ]
        weights = torch.cat([parameter.detach().reshape(runs, -1) for parameter in self.parameters], 1)
        self.state = torch.stack([weights, torch.zeros_like(weights), torch.zeros_like(weights)])
        pieces = self.state[0].split([parameter.numel() // runs for parameter in self.parameters], 1)
        self._views = [piece.view(each.shape) for each, piece in zip(self.parameters, pieces, strict=True)]
        self.attach()

    def attach(self) -> None:
        """Make each parameter a view of `state`, with its present values, as `p.data = ...` undoes that."""
        for parameter, view in zip(self.parameters, self._views, strict=True):
            if parameter.data_ptr() != view.data_ptr():
                parameter.data = view.copy_(parameter.detach())

    def clipped_gradient(self, loss: Tensor, limit: Tensor) -> tuple[Tensor, Tensor]:
        """[runs, parameters], with each group's norm at most its run's `limit`; and the whole norm before."""
        live = [parameter for parameter in self.parameters if parameter.requires_grad]
        gradients = dict(zip(live, torch.autograd.grad(loss, live, materialize_grads=True), strict=True))
        clipped, squares = [], []
        for group in self.groups:
            parts = (gradients[each] if each in gradients else torch.zeros_like(each) for each in group)
            gradient = torch.cat([part.reshape(len(limit), -1) for part in parts], 1)
            squares.append(gradient.square().sum(1, keepdim=True))
            clipped.append(gradient * (limit.unsqueeze(1) / (squares[-1].sqrt() + 1e-6)).clamp_max(1))
        return torch.cat(clipped, 1), torch.cat(squares, 1).sum(1).sqrt()

    def stepped(self, gradient: Tensor, rate: Tensor, count: Tensor) -> Tensor:
        """What `state` becomes with update number `count`, which starts at 1. `rate` is [runs]."""
        weights, first, second = self.state
        first = BETAS[0] * first + (1 - BETAS[0]) * gradient
        second = BETAS[1] * second + (1 - BETAS[1]) * gradient.square()
        spread = (second / (1 - BETAS[1] ** count)).sqrt() + EPSILON
        weights = weights - rate.unsqueeze(1) / (1 - BETAS[0] ** count) * first / spread
        return torch.stack([weights, first, second])
