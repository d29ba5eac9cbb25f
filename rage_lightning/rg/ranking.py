"""From an instance's episodes to a score for each of its edges.

The order of growth alone leaves all edges that were not grown tied at 0, and it cannot reach a
second, distant motif. The other measures here rank those edges.
"""

import torch
from torch import Tensor
from torch_geometric.utils import scatter

from rage_lightning.data.graphs import Graphs
from rage_lightning.rg.episodes import Chooser, Episodes, Scorer, grow
from rage_lightning.rg.policy import State

TEMPERATURE = 0.1
HALF_AT = 3.0  # a logit that lies so far under its graph's highest scores one half


def earliness(graphs: Graphs, episodes: Episodes, loss: Tensor, max_nodes: int) -> Tensor:
    """(E,) the paper's score: high for an early edge, and 0 for one that was not grown.

    It is a mean over each instance's episodes, in which those of low `loss` (G, episodes) count more.
    """
    step, weight = episodes.edge_step, (-loss / TEMPERATURE).softmax(1).flatten()
    score = (1 - step / max_nodes).masked_fill(step < 0, 0) * weight[episodes.arena.edge_graph]
    return scatter(score, graphs.edges_of(episodes.owner), dim_size=len(graphs.truth))


def past_stop(episodes: Episodes, score: Scorer, choose: Chooser, max_nodes: int) -> Episodes:
    """The episodes, grown on for as long as they have a boundary."""

    def never_stop(logits: Tensor, node: Tensor, episode: Tensor, size: Tensor) -> Tensor:
        return choose(logits, node, episode, size).masked_fill(node < 0, torch.finfo(logits.dtype).min)

    return grow(episodes, score, never_stop, max_nodes)[0]


def nearness_to_top(graphs: Graphs, logits: Tensor) -> Tensor:
    """(2, E) in (0, 1], for both ends of each edge. Unlike a softmax it never rounds to a tie at 0."""
    gap = scatter(logits, graphs.batch, reduce="max")[graphs.batch] - logits
    return (HALF_AT / (HALF_AT + gap))[graphs.pairs]


def appeal(graphs: Graphs, seeds: Tensor, score: Scorer) -> Tensor:
    """(E,) how much the policy would like both ends of an edge, if it could see the whole instance."""
    nodes = torch.arange(len(graphs.x), device=seeds.device)
    state = State(nodes, graphs.batch, seeds, nodes == seeds[graphs.batch], graphs.edge_index, seeds * 0 + 1)
    return nearness_to_top(graphs, score(state)[0]).amin(0)
