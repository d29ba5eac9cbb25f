"""RG-Explainer's equations 5 to 7: the loss of a subgraph, whose negative is its reward."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor
from torch_geometric.utils import scatter

from rage_lightning.data.batches import chunks
from rage_lightning.data.graphs import Graphs
from rage_lightning.data.hashing import mix, uniform
from rage_lightning.rg.episodes import Episodes
from rage_lightning.targets.base import Seen, Target

PASS_SIZE = 150_000  # nodes plus edges in one pass of the target


def prediction_loss(out: Tensor, original: Tensor) -> Tensor:
    """Equation 5 for (B, targets, width) outputs, less its constant. For values, the squared change."""
    if out.size(-1) == 1:
        return (out - original).square().mean((1, 2))
    goal = original.log_softmax(-1)
    return (goal.exp() * (goal - out.log_softmax(-1))).sum(-1).mean(-1)


@dataclass
class Reward:
    target: Target
    hops: int
    size_weight: float
    radius_weight: float
    similarity_weight: float
    context: float  # the chance that an edge outside the subgraph is kept
    draws: int
    evaluate: Callable[[Graphs, Seen, Episodes], Tensor]  # the prediction loss by the evaluator
    evaluator_share: float
    scales: Tensor  # (2,) the units of the prediction and similarity losses

    def terms(self, graphs: Graphs, seen: Seen, episodes: Episodes, keys: Tensor) -> Tensor:
        """(B, 2): the prediction and similarity losses, as means over the draws of context.

        A graph's episodes share its draws, which depend on its key (G,) alone.
        """
        draws, arena = self.draws if self.context else 1, episodes.arena
        jobs = torch.arange(len(episodes) * draws, device=keys.device)
        parts = []
        for piece in chunks(jobs, arena.sizes(jobs // draws), PASS_SIZE):
            own = episodes.take(piece // draws)
            copies, keep = own.arena, own.edge_step >= 0
            if self.context:
                draw = mix(keys[own.owner]) + piece % draws
                keep |= uniform(draw[copies.edge_graph], copies.local_edge) < self.context
            seeds = own.seeds
            if copies.centre is None:
                shown = copies.part(keep)
            else:  # what lies further off cannot reach the centre, even through a degree
                near = copies.distances(seeds, self.hops + 1, keep) <= self.hops + 1
                shown = copies.part(keep & near[copies.pairs[0]] & near[copies.pairs[1]], near)
                seeds = shown.centres
            shown = shown.with_(x=graphs.x.index_select(0, shown.origin))
            out, embedding = self.target.at_instances(shown, embed=bool(self.similarity_weight))
            prediction = prediction_loss(out, seen.out[own.owner])
            similarity = torch.zeros_like(prediction)
            if self.similarity_weight:
                similarity = (embedding[seeds] - seen.embedding[shown.origin[seeds]]).norm(dim=1)
            parts.append(torch.stack([prediction, similarity], 1))
        return torch.cat(parts).view(len(episodes), draws, 2).mean(1)

    @torch.no_grad()
    def loss(self, graphs: Graphs, seen: Seen, episodes: Episodes, keys: Tensor) -> Tensor:
        """Equation 7 for each episode. Those that grew the same subgraph are computed once."""
        members = (episodes.step >= 0).nonzero()[:, 0]
        names = mix(mix(2 * episodes.arena.origin[members] + (episodes.step[members] == 0) + 1))
        _, same = scatter(names, episodes.arena.batch[members], dim_size=len(episodes)).unique(
            return_inverse=True
        )
        distinct = episodes.take(scatter(torch.arange(len(same), device=same.device), same, reduce="min"))
        arena, inside = distinct.arena, distinct.edge_step >= 0
        prediction, similarity = (self.terms(graphs, seen, distinct, keys) / self.scales).T
        if self.evaluator_share:
            prediction = prediction.lerp(self.evaluate(graphs, seen, distinct), self.evaluator_share)
        edges = arena.edge_graph[inside].bincount(minlength=len(distinct))
        loss = prediction + self.similarity_weight * similarity + self.size_weight * 2 * edges
        if self.radius_weight:
            distance = arena.distances(distinct.seeds, int(distinct.sizes.max()), inside) * (
                distinct.step >= 0
            )
            loss += self.radius_weight * scatter(distance, arena.batch, reduce="max")
        return loss[same]
