"""Signed effects: how much of a prediction is lost when an edge's influence is set to 0."""

from collections.abc import Callable

import torch
from torch import Tensor

from rage_lightning.data.batches import chunks
from rage_lightning.data.graphs import Graphs
from rage_lightning.errors import InputError

MAX_EDGES = 20_000  # each needs a pass over its whole graph


def effects(
    predict: Callable[[Graphs, Tensor, Tensor], Tensor],
    value: Callable[[Tensor, Tensor], Tensor],
    graphs: Graphs,
    influence: Tensor,
) -> tuple[Tensor, Tensor]:
    """The value with each edge (E, targets), and with each node's edges (N, targets), minus without.

    `predict(graphs, influence, keep)` gives outputs, and `value(outputs, full outputs)` the number
    that is reported for them. A positive effect thus raises that number.
    """
    if len(graphs.truth) and graphs.edge_counts.max() > MAX_EDGES:
        raise InputError(f"--effect is limited to graphs of {MAX_EDGES:,} edges. Leave it out.")
    full = predict(graphs, influence, torch.ones_like(graphs.truth))

    def losses(owner: Tensor, starts: Tensor, of_nodes: bool) -> Tensor:
        parts = [value(full, full)[:0]]
        for members in chunks(torch.arange(len(owner), device=owner.device), graphs.sizes(owner)):
            graph = owner[members]
            copies, place = graphs.take(graph), members - starts[graph]
            if of_nodes:
                keep = ~torch.isin(copies.pairs, copies.node_ptr[:-1] + place).any(0)
            else:
                keep = torch.ones_like(copies.truth).index_fill(0, copies.edge_ptr[:-1] + place, False)
            out = predict(copies, influence[graphs.edges_of(graph)], keep)
            parts.append(value(full[graph], full[graph]) - value(out, full[graph]))
        return torch.cat(parts)

    return losses(graphs.edge_graph, graphs.edge_ptr, False), losses(graphs.batch, graphs.node_ptr, True)
