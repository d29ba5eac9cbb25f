"""GMT, the Graph Multiset Transformer (Baek et al. 2021), with PyG's pooling."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch_geometric.nn import GraphMultisetTransformer

from rage_lightning.baselines.classifiers.base import Classifier
from rage_lightning.baselines.classifiers.layers import MAX_PAIRS, GCNLayers, head
from rage_lightning.data.graphs import Graphs
from rage_lightning.errors import TooLargeError


@dataclass(eq=False, repr=False, kw_only=True)
class GMT(Classifier):
    """Learned queries, a quarter as many as the mean node count, attend to the nodes."""

    default_epochs = 500
    max_gradient_norm = 1.0

    hidden_channels: int = 128
    lr: float = 5e-4
    weight_decay: float = 1e-4
    patience: int | None = 50

    def build(self) -> None:
        width, queries = (self.hidden_channels, math.ceil(0.25 * self.schema.node_counts.float().mean()))
        self.layers = GCNLayers(self.inputs, width, self.num_layers)
        self.merge = nn.Linear(width * self.num_layers, width)
        self.pool = GraphMultisetTransformer(width, queries)
        self.head = head(width, width, width // 2, self.schema.outputs)

    def outputs(self, graphs: Graphs, weight: Tensor | None = None) -> Tensor:
        if len(graphs.x) * self.pool.k > 50 * MAX_PAIRS:
            raise TooLargeError("GMT's attention over these graphs would not fit in memory.")
        h = self.merge(torch.cat(self.layers(graphs, weight), 1))
        # The pooling pads each graph to the largest, so graphs within a factor of 2 are pooled together.
        octave, order = graphs.node_counts.float().log2().floor().sort(stable=True)
        pooled = [
            self.pool(
                h.index_select(0, graphs.nodes_of(alike)), torch.repeat_interleave(graphs.node_counts[alike])
            )
            for alike in order.split(octave.unique_consecutive(return_counts=True)[1].tolist())
        ]
        return self.head(torch.cat(pooled)[order.argsort()])
