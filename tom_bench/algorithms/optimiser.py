"""Adam with a step size and a gradient clip for each run, on one flat buffer."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from tom_bench.errors import UsageError

BETAS, EPSILON = (0.9, 0.999), 1e-5


class Adam:
    """`state` is [3, runs, parameters]: the weights and both moments. The networks' parameters become views
    of it, so one step is a handful of kernels however many layers there are.
    """

    def __init__(self, networks: Sequence[nn.Module], runs: int) -> None:
        self.groups = [group for network in networks if (group := list(network.parameters()))]
        self.parameters = [parameter for group in self.groups for parameter in group]
        if any(parameter.shape[:1] != (runs,) for parameter in self.parameters):
            raise UsageError(
                "A method's parameters need a runs dimension first: use tom_bench.models.layers."
            )
        weights = torch.cat([parameter.detach().reshape(runs, -1) for parameter in self.parameters], 1)
        self.state = torch.stack([weights, torch.zeros_like(weights), torch.zeros_like(weights)])
        pieces = self.state[0].split([parameter[0].numel() for parameter in self.parameters], 1)
        for parameter, piece in zip(self.parameters, pieces, strict=True):
            parameter.data = piece.view(parameter.shape)

    def clipped_gradient(self, loss: Tensor, limit: Tensor) -> Tensor:
        """[runs, parameters], with each network's norm at most its run's `limit`."""
        gradients = iter(torch.autograd.grad(loss, self.parameters, materialize_grads=True))
        clipped = []
        for group in self.groups:
            gradient = torch.cat([next(gradients).reshape(len(limit), -1) for _ in group], 1)
            norm = gradient.square().sum(1, keepdim=True).sqrt()
            clipped.append(gradient * (limit.unsqueeze(1) / (norm + 1e-6)).clamp_max(1))
        return torch.cat(clipped, 1)

    def stepped(self, gradient: Tensor, rate: Tensor, count: Tensor) -> Tensor:
        """What `state` becomes with update number `count`, which starts at 1. `rate` is [runs]."""
        weights, first, second = self.state
        first = BETAS[0] * first + (1 - BETAS[0]) * gradient
        second = BETAS[1] * second + (1 - BETAS[1]) * gradient.square()
        spread = (second / (1 - BETAS[1] ** count)).sqrt() + EPSILON
        weights = weights - rate.unsqueeze(1) / (1 - BETAS[0] ** count) * first / spread
        return torch.stack([weights, first, second])
