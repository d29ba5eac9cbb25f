"""How little an explanation changes when random edges are added to its graph."""

import torch
from torch import Tensor
from torch_geometric.utils import scatter

from rage_lightning.data.graphs import Graphs

CONSTANT = 1e-12


def on_clean_edges(influence: Tensor, noisy: Graphs, clean: Graphs) -> Tensor:
    """The noisy graphs' influences on the edges that the clean ones have too."""
    all_keys, wanted = (graphs.pairs[0] * len(graphs.x) + graphs.pairs[1] for graphs in (noisy, clean))
    return influence[torch.searchsorted(all_keys, wanted)]


def similarities(a: Tensor, b: Tensor, graphs: Graphs) -> tuple[float | None, float | None]:
    """The mean over graphs of the cosine distance, and of Pearson's r, where these are defined."""

    def per_graph(values: Tensor, reduce: str = "sum") -> Tensor:
        return scatter(values, graphs.edge_graph, dim_size=len(graphs), reduce=reduce)

    def mean_cosine(u: Tensor, v: Tensor) -> float | None:
        squares = per_graph(u * u), per_graph(v * v)
        defined = (squares[0] > CONSTANT) & (squares[1] > CONSTANT)
        cosines = per_graph(u * v) / (squares[0] * squares[1]).sqrt()
        return float(cosines[defined].mean()) if defined.any() else None

    a, b = a.double(), b.double()
    cosine = mean_cosine(a, b)
    pearson = mean_cosine(*(z - per_graph(z, "mean")[graphs.edge_graph] for z in (a, b)))
    return None if cosine is None else 1 - cosine, pearson
