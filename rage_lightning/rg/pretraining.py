"""RG-Explainer 4.4: imitating breadth-first subgraphs, before any reinforcement."""

from collections.abc import Callable

import torch
from torch import Tensor

from rage_lightning.data.graphs import Graphs
from rage_lightning.rg.episodes import Chooser, Episodes

RADIUS = 3
CANDIDATES = 10


def neighbourhoods(graphs: Graphs, seeds: Tensor) -> Episodes:
    """The 3-hop ball of each seed, in a random breadth-first order."""
    start = Episodes.start(graphs, seeds)
    arena = start.arena
    distance = arena.distances(start.seeds, RADIUS)
    order = (arena.batch * (RADIUS + 2) + distance + torch.rand_like(distance, dtype=torch.double)).argsort()
    step = torch.empty_like(order).scatter_(0, order, arena.local_node)
    return Episodes(arena, start.owner, step.masked_fill_(distance > RADIUS, -1))


def examples(graphs: Graphs, seeds: Tensor, max_nodes: int, loss: Callable[[Episodes], Tensor]) -> Episodes:
    """For each seed, the best of ten such orders that are cut at a random length."""
    balls = neighbourhoods(graphs, seeds.repeat_interleave(CANDIDATES))
    longest = balls.sizes.clamp(max=max_nodes)
    candidates = balls.cut(2 + (torch.rand_like(longest, dtype=torch.float) * (longest - 1)).long())
    best = loss(candidates).view(len(seeds), CANDIDATES).argmin(1)
    return candidates.take(torch.arange(len(seeds), device=best.device) * CANDIDATES + best)


def imitating(example: Episodes, in_order: bool) -> Chooser:
    """Only the example's nodes, then STOP: in its order (list-wise), or in the policy's (equation 14)."""

    def choose(logits: Tensor, node: Tensor, _episode: Tensor, _size: Tensor) -> Tensor:
        step = example.step[node]
        keys = (-step.to(logits.dtype) if in_order else logits).masked_fill(step < 0, -torch.inf)
        return keys.masked_fill(node < 0, torch.finfo(logits.dtype).min)

    return choose
