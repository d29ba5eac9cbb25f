"""Soft edge masks: sampling them, and their penalties."""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

from rage_lightning.data.graphs import Graphs

BOUND = 1e-6


def concrete(logits: Tensor, noise: float = 1.0, temperature: float = 1.0) -> Tensor:
    """A relaxed Bernoulli sample, with logistic noise of the given scale."""
    if noise:
        logits = logits.add(torch.rand_like(logits).logit(BOUND), alpha=noise)
    return (logits if temperature == 1 else logits / temperature).sigmoid()


def divergence_from_share(logits: Tensor, share: float) -> Tensor:
    """KL(Bernoulli(z) || Bernoulli(share)) for each edge: it pays to leave only where that helps."""
    z = logits.sigmoid()
    kept, dropped = (F.logsigmoid(logits) - math.log(share), F.logsigmoid(-logits) - math.log1p(-share))
    return z * kept + (1 - z) * dropped


def entropy(mask: Tensor) -> Tensor:
    mask = mask.clamp(BOUND, 1 - BOUND)
    return -mask * mask.log() - (1 - mask) * (1 - mask).log()


def end_vectors(h: Tensor, graphs: Graphs) -> Tensor:
    """[h_i; h_j] for each direction of each edge, (2E, 2D)."""
    return torch.cat([h.index_select(0, end) for end in graphs.edge_index], 1)


def both_ways(directed: Tensor) -> Tensor:
    """(2E,) to the mean of each edge's two directions."""
    return directed.view(2, len(directed) // 2).mean(0)
