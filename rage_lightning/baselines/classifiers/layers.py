"""Pieces that several baseline classifiers use."""

import torch
from torch import Tensor, nn
from torch_geometric.nn import GCNConv

from rage_lightning.data.graphs import Graphs, ranges
from rage_lightning.errors import TooLargeError

MAX_PAIRS = 5_000_000  # in one batch of a method that looks at every pair of nodes


def node_inputs(graphs: Graphs, weight: Tensor | None = None) -> Tensor:
    """Node features, and beside them the sum of the edges' features, as our own networks get them."""
    attributes = graphs.edge_attr if weight is None else graphs.edge_attr * weight.repeat(2)[:, None]
    summed = graphs.x.new_zeros(len(graphs.x), attributes.size(1))
    return torch.cat([graphs.x, summed.index_add(0, graphs.edge_index[1], attributes)], 1)


class GCNLayers(nn.ModuleList):
    """PyG's GCN layers with ReLU and no norm. It returns the output of each."""

    def __init__(self, inputs: int, width: int, depth: int) -> None:
        super().__init__(GCNConv(width if i else inputs, width) for i in range(depth))

    def forward(self, graphs: Graphs, weight: Tensor | None = None) -> list[Tensor]:
        outputs = [node_inputs(graphs, weight)]
        for conv in self:
            outputs.append(
                conv(outputs[-1], graphs.edge_index, None if weight is None else weight.repeat(2)).relu()
            )
        return outputs[1:]


def head(*widths: int, dropout: float = 0.5) -> nn.Sequential:
    """Linear layers with ReLU and dropout between them."""
    layers: list[nn.Module] = []
    for inputs, outputs in zip(widths, widths[1:], strict=False):  # noqa: RUF007
        layers += [nn.Linear(inputs, outputs), nn.ReLU(), nn.Dropout(dropout)]
    return nn.Sequential(*layers[:-2])


def completed(graphs: Graphs) -> tuple[Graphs, Tensor]:
    """The same nodes with every pair as an edge, and where the real edges lie among those."""
    later = graphs.node_counts[graphs.batch] - graphs.local_node - 1
    if later.sum() > MAX_PAIRS:
        raise TooLargeError(f"This method looks at all pairs of nodes, and a batch has over {MAX_PAIRS:,}.")
    nodes, before = torch.arange(len(later), device=later.device), later.cumsum(0) - later
    pairs = torch.stack([torch.repeat_interleave(later), ranges(nodes + 1, later)])
    low, high = graphs.pairs
    real = before[low] + high - low - 1
    attributes = graphs.pair_attr.new_zeros(pairs.size(1), graphs.pair_attr.size(1))
    return graphs.with_(
        pairs=pairs,
        pair_attr=attributes.index_copy(0, real, graphs.pair_attr),
        truth=torch.zeros_like(pairs[0], dtype=torch.bool),
        edge_ptr=torch.searchsorted(pairs[0], graphs.node_ptr),
        ways=None,
    ), real
