"""An edge should keep its influence when stray edges are added to its graph.

An explainer that has seen only clean graphs leans on exact degrees, which any stray edge changes.
"""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

from rage_lightning.data.features import Featuriser
from rage_lightning.data.generators import with_added_edges
from rage_lightning.data.graphs import Graphs
from rage_lightning.rage.influence import EdgeExplainer, shift_to_share
from rage_lightning.training.method import evaluating

DISTURBED_GRAPHS = 0.25  # of a batch
MOST_STRAY_EDGES = 0.5  # for each of a graph's own


def with_stray_edges(graphs: Graphs) -> tuple[Graphs, Tensor]:
    """Each graph with a random number of random edges added, and where its own edges (E,) now lie."""
    rate = MOST_STRAY_EDGES * torch.rand(len(graphs), device=graphs.x.device)
    donors = (torch.rand_like(graphs.truth, dtype=rate.dtype) < rate[graphs.edge_graph]).nonzero()[:, 0]
    owner = graphs.edge_graph[donors]
    ends = torch.randint(2**62, (2, len(owner)), device=owner.device) % graphs.node_counts[owner]
    return with_added_edges(graphs, graphs.node_ptr[owner] + ends, donors)


def unsteadiness(explainer: EdgeExplainer, featuriser: Featuriser, graphs: Graphs, logits: Tensor) -> Tensor:
    """The mean cross-entropy between the clean graphs' logits (E,), held fixed, and the disturbed ones'."""
    first = torch.arange(math.ceil(DISTURBED_GRAPHS * len(graphs)), device=logits.device)
    noisy, own = with_stray_edges(graphs.take(first))
    if not len(own):
        return logits.new_zeros(())
    with evaluating(explainer):  # batch norm must not adapt to the disturbance, as it cannot in use
        again = explainer(featuriser.recounted(noisy))[own]
    clean = logits[: len(own)].detach().sigmoid()
    # The budget undoes any rise of all logits, so asking for one would inflate them without end.
    again = again + shift_to_share(again, float(clean.mean()), start=again.new_zeros(()))
    return F.binary_cross_entropy_with_logits(again, clean)
