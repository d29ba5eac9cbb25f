"""The GCNs of Holdijk et al. 2021 and the graphs of Luo et al. 2020, as a user would hand them to us."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch_geometric.data import Data
from torch_geometric.nn import GCNConv, global_add_pool, global_max_pool
from torch_geometric.utils import unbatch, unbatch_edge_index

from rage_lightning.data.sources import read

NODE_SETS = ("ba_shapes", "ba_community", "tree_cycles", "tree_grid")
GRAPH_SETS = ("ba_2motifs", "mutagenicity")
MUTAGENICITY_PADDING = 418


class NodeGCN(nn.Module):
    def __init__(self, features: int, classes: int, pooled: int = 60) -> None:
        super().__init__()
        self.conv1, self.conv2, self.conv3 = (GCNConv(size, 20) for size in (features, 20, 20))
        self.lin = nn.Linear(pooled, classes)

    def layers(self, x: Tensor, edge_index: Tensor, edge_weight: Tensor | None) -> list[Tensor]:
        outputs = [x]
        for conv in (self.conv1, self.conv2, self.conv3):
            outputs.append(F.normalize(conv(outputs[-1], edge_index, edge_weight)).relu())
        return outputs[1:]

    def forward(self, x: Tensor, edge_index: Tensor, edge_weight: Tensor | None = None) -> Tensor:
        return self.lin(torch.cat(self.layers(x, edge_index, edge_weight), 1))


class GraphGCN(NodeGCN):
    """`padding` is the size to which its graphs were filled up with blank nodes in training."""

    def __init__(self, features: int, classes: int, padding: int = 0) -> None:
        super().__init__(features, classes, pooled=40)
        self.padding = padding

    def forward(
        self, x: Tensor, edge_index: Tensor, batch: Tensor, edge_weight: Tensor | None = None
    ) -> Tensor:
        h, nodes = self.layers(x, edge_index, edge_weight)[-1], batch.bincount()[:, None]
        peak, total = global_max_pool(h, batch), global_add_pool(h, batch)
        if not self.padding:
            return self.lin(torch.cat([peak, total / nodes], 1))
        blank = x.new_zeros(x.size(1))
        for conv in (self.conv1, self.conv2, self.conv3):
            blank = F.normalize(conv.lin(blank) + conv.bias, dim=0).relu()
        mean = (total + (self.padding - nodes) * blank) / self.padding
        return self.lin(torch.cat([peak.maximum(blank), mean], 1))


def _arrays(file: Path) -> dict[str, Tensor]:
    return {name: torch.from_numpy(array) for name, array in np.load(file).items()}


def load_model(folder: Path, name: str) -> nn.Module:
    weights = _arrays(folder / "pgexplainer" / "weights" / f"{name}.npz")
    shape = len(weights["conv1.weight"]), len(weights["lin.bias"])
    padding = MUTAGENICITY_PADDING * (name == "mutagenicity")
    model = NodeGCN(*shape) if name in NODE_SETS else GraphGCN(*shape, padding)
    for conv in ("conv1", "conv2", "conv3"):
        weights[f"{conv}.lin.weight"] = weights.pop(f"{conv}.weight").T
    model.load_state_dict(weights)
    return model.eval()


def load_nodes(folder: Path, name: str) -> tuple[Data, Tensor]:
    """The graph, with its ground truth as `edge_mask`, and the nodes to explain."""
    arrays = _arrays(folder / "pgexplainer" / f"{name}.npz")
    graph = Data(
        arrays["x_model"].float(),
        arrays["edge_index"].long(),
        y=arrays["y"].long(),
        edge_mask=arrays["edge_gt"].bool(),
    )
    return graph, arrays["explain_index"].long()


def load_graphs(folder: Path, name: str) -> tuple[list[Data], list[Data]]:
    """All graphs, and those to explain, with their ground truth as `edge_mask`."""
    if name == "mutagenicity":
        packed = read(folder / "tu" / "Mutagenicity").graphs
        arrays = _arrays(folder / "pgexplainer" / "mutagenicity_split.npz")
        singles = map(packed.take, packed.explained.split(1))
        graphs = [Data(one.x, one.edge_index, edge_mask=one.truth.repeat(2)) for one in singles]
    else:
        arrays = _arrays(folder / "pgexplainer" / f"{name}.npz")
        batch, edge_index = arrays["graph_index"].long(), arrays["edge_index"].long()
        order = batch[edge_index[0]].argsort(stable=True)
        x, edges = unbatch(arrays["x"].float(), batch), unbatch_edge_index(edge_index[:, order], batch)
        truth = arrays["edge_gt"].bool()[order].split([own.size(1) for own in edges])
        graphs = [Data(x[i], edges[i], edge_mask=truth[i]) for i in range(len(x))]
    return graphs, [graphs[i] for i in arrays["explain_index"].tolist()]
