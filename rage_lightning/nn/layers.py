"""The stages that networks are stacked from, in plain torch.

This is their definition, and the path taken on a GPU. `cpu/passes.py` holds a compiled pass for
each, which is tested against it. Every stage maps `(h, wiring)` to a new `h`.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch_geometric.utils import scatter

NORM_EPSILON = 1e-5
NORM_MOMENTUM = 0.1
LEAKY_SLOPE = 0.2
# Only an edge of weight 0 can lie above its node's peak score; this keeps its exponential finite.
LARGEST_EXPONENT = 30.0


class Wiring(NamedTuple):
    """What the stages need besides their parameters. The inner loop computes it only once."""

    edge_index: Tensor  # (2, E), directed
    weight: Tensor  # (E,)
    loop: Tensor  # (N,) the weight of each node's own vector
    gate: Tensor  # (N,) the weight of each node in the readout
    batch: Tensor  # (N,) the graph of each node
    keep: Tensor  # (graphs, pooled width) dropout's multipliers


def propagate(h: Tensor, edge_index: Tensor, weight: Tensor, loop: Tensor) -> Tensor:
    """out_i = loop_i h_i + sum_j weight_ji h_j, for h of shape (N, D)."""
    source, target = edge_index
    return (h * loop[:, None]).index_add(0, target, h.index_select(0, source) * weight[:, None])


class Propagate(nn.Module):
    def forward(self, h: Tensor, wiring: Wiring) -> Tensor:
        return propagate(h, wiring.edge_index, wiring.weight, wiring.loop)


class Attend(nn.Module):
    """GAT's aggregation with alpha_ji proportional to z_ji exp(e_ji), so that z = 0 is deletion."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.sending = nn.Parameter(torch.empty(1, width))
        self.receiving = nn.Parameter(torch.empty(1, width))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        nn.init.xavier_uniform_(self.sending)
        nn.init.xavier_uniform_(self.receiving)

    def forward(self, h: Tensor, wiring: Wiring) -> Tensor:
        source, target = wiring.edge_index
        sent, received = h @ self.sending[0], h @ self.receiving[0]
        own = F.leaky_relu(sent + received, LEAKY_SLOPE)
        score = F.leaky_relu(sent.index_select(0, source) + received.index_select(0, target), LEAKY_SLOPE)
        present = score.where(wiring.weight > 0, -torch.inf)
        peak = own.scatter_reduce(0, target, present, "amax").detach()
        own = (own - peak).exp()
        edge = wiring.weight * (score - peak[target]).clamp(max=LARGEST_EXPONENT).exp()
        norm = own.index_add(0, target, edge)
        return propagate(h, wiring.edge_index, edge / norm.index_select(0, target), own / norm)


class Linear(nn.Linear):
    def forward(self, h: Tensor, wiring: Wiring) -> Tensor:  # type: ignore[override]
        return super().forward(h)


class NormReLU(nn.Module):
    """Batch norm, then ReLU. A training batch of one node is normalised as in evaluation."""

    mean: Tensor
    variance: Tensor
    updates: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.gain = nn.Parameter(torch.ones(1, width))
        self.bias = nn.Parameter(torch.zeros(1, width))
        self.register_buffer("mean", torch.zeros(1, width))
        self.register_buffer("variance", torch.ones(1, width))
        self.register_buffer("updates", torch.zeros(()))

    def reset_parameters(self) -> None:
        nn.init.ones_(self.gain)
        nn.init.zeros_(self.bias)
        self.updates.zero_()

    def uses_batch(self, nodes: int) -> bool:
        return self.training and nodes > 1

    @torch.no_grad()
    def remember(self, mean: Tensor, variance: Tensor) -> None:
        """A running mean that starts as an exact one, so that fresh weights can be evaluated."""
        rate = self.updates.add_(1).reciprocal().clamp_(min=NORM_MOMENTUM)
        self.mean.lerp_(mean, rate)
        self.variance.lerp_(variance, rate)

    def forward(self, h: Tensor, wiring: Wiring) -> Tensor:
        mean, variance = self.mean, self.variance
        if self.uses_batch(len(h)):
            variance, mean = torch.var_mean(h, 0, correction=0, keepdim=True)
            self.remember(mean, variance)
        return torch.addcmul(self.bias, h - mean, self.gain * (variance + NORM_EPSILON).rsqrt()).relu()


def max_and_sum(h: Tensor, batch: Tensor, graphs: int) -> Tensor:
    """Non-negative vectors (N, D) to (graphs, 2D): their maximum, and log(1 + their sum)."""
    peak, summed = (scatter(h, batch, dim_size=graphs, reduce=how) for how in ("max", "sum"))
    return torch.cat([peak, summed.log1p()], 1)


class Pool(nn.Module):
    """Gated nodes (N, D) to graphs: their maximum, and on request log(1 + their sum) beside it."""

    def __init__(self, with_sum: bool) -> None:
        super().__init__()
        self.with_sum = with_sum

    def forward(self, h: Tensor, wiring: Wiring) -> Tensor:
        gated, graphs = h * wiring.gate[:, None], len(wiring.keep)
        if self.with_sum:
            return max_and_sum(gated, wiring.batch, graphs) * wiring.keep
        return scatter(gated, wiring.batch, dim_size=graphs, reduce="max") * wiring.keep


class PairEnds(nn.Module):
    """RAGE 2.2.1: h_ij = [max(h_i, h_j); min(h_i, h_j)], (N, D) to (E / 2, 2D).

    The second half of the edges must be the first half reversed; each pair is scored once.
    """

    @staticmethod
    def ends(wiring: Wiring) -> Tensor:
        return wiring.edge_index[:, : wiring.edge_index.size(1) // 2]

    def forward(self, h: Tensor, wiring: Wiring) -> Tensor:
        a, b = (h.index_select(0, end) for end in self.ends(wiring))
        return torch.cat([torch.maximum(a, b), torch.minimum(a, b)], 1)


class Foreign(nn.Module):
    """A user's backbone as one stage. Pooling needs its output to be non-negative."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, h: Tensor, wiring: Wiring) -> Tensor:
        return self.network(h, wiring.edge_index, wiring.weight).relu()
