"""RG-Explainer 4.1 and 4.2: from the state of each episode to the logits of its actions."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch_geometric.utils import scatter, softmax

from rage_lightning.nn.backbones import message_weights
from rage_lightning.nn.layers import propagate

COUNTS = 6


class State(NamedTuple):
    """The A nodes of S and its boundary, over the B episodes that are still growing."""

    node: Tensor  # (A,) in the graphs that are explained
    episode: Tensor  # (A,) from 0 to B - 1
    seed: Tensor  # (B,) like `node`
    inside: Tensor  # (A,) whether the node is in S
    edge_index: Tensor  # (2, edges) among the A nodes, in both directions
    size: Tensor  # (B,) of S


class Inputs(NamedTuple):
    """What stays the same during an episode, for each of the N nodes that are explained."""

    x: Tensor
    own: Tensor | None  # (N, width) what a node's embedding adds to its own state
    as_seed: Tensor | None  # (N, width) and to that of every node, when it is the seed


def appnp(h: Tensor, edge_index: Tensor, steps: int, alpha: float) -> Tensor:
    """Equation 2: H <- (1 - alpha) A_hat H + alpha H_0."""
    weight, loop = message_weights("gcn", edge_index, h.new_ones(edge_index.size(1)), len(h))
    start = h
    for _ in range(steps):
        h = propagate(h, edge_index, weight, loop).lerp(start, alpha)
    return h


class Policy(nn.Module):
    """With an `embedding_width`, a node's state also holds the target's embedding of it and of the
    seed, and counts of its links: smoothed indicators alone can hardly tell when a ring closes.
    """

    def __init__(self, features: int, embedding_width: int, width: int, steps: int, alpha: float) -> None:
        super().__init__()
        self.steps, self.alpha = steps, alpha
        self.theta_1 = nn.Linear(features + 2, width, bias=False)
        self.mlp = nn.Sequential(nn.ReLU(), nn.Linear(width, width), nn.ReLU())
        self.theta_3, self.theta_4 = (nn.Linear(width, 1, bias=False) for _ in range(2))
        self.embedded = nn.Linear(features + embedding_width, 2 * width) if embedding_width else None
        self.counted = nn.Linear(COUNTS, width, bias=False) if embedding_width else None

    def inputs(self, x: Tensor, embedding: Tensor) -> Inputs:
        if self.embedded is None:
            return Inputs(x, None, None)
        return Inputs(
            x, *(half.contiguous() for half in self.embedded(torch.cat([x, embedding], 1)).chunk(2, 1))
        )

    def forward(self, inputs: Inputs, state: State) -> tuple[Tensor, Tensor]:
        """The logit of adding each node (A,), and of STOP (B,): equations 1 to 4, and 10."""
        is_seed = state.node == state.seed[state.episode]
        flags = torch.stack([is_seed, state.inside], 1).to(inputs.x.dtype)
        h = torch.cat([inputs.x.index_select(0, state.node), flags], 1)
        # APPNP is linear, so it runs on the narrower side of Theta_1, where it needs no gradient.
        if h.size(1) <= self.theta_1.out_features:
            h = self.theta_1(appnp(h, state.edge_index, self.steps, self.alpha))
        else:
            h = appnp(self.theta_1(h), state.edge_index, self.steps, self.alpha)
        if self.counted is not None and inputs.own is not None and inputs.as_seed is not None:
            h = h + inputs.own.index_select(0, state.node) + self.counted(_counts(state, flags))
            h = h + inputs.as_seed.index_select(0, state.seed).index_select(0, state.episode)
        h = self.mlp(h)
        logits, episodes = self.theta_3(h)[:, 0], len(state.seed)
        attention = softmax(self.theta_4(h)[:, 0], state.episode, num_nodes=episodes)
        return logits, scatter(attention * logits, state.episode, dim_size=episodes)


def _counts(state: State, flags: Tensor) -> Tensor:
    """(A, 6): the two flags, links to the seed, to S and to anything in view, and the size of S."""
    source, target = state.edge_index
    marked = torch.cat([flags, torch.ones_like(flags[:, :1])], 1)
    links = torch.zeros_like(marked).index_add_(0, target, marked.index_select(0, source))
    return torch.cat([flags, links.log1p(), state.size[state.episode, None].to(flags.dtype).log()], 1) * 2
