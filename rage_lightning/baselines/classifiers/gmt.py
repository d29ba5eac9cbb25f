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
        if len(graphs) * graphs.node_counts.max() * self.pool.k > 100 * MAX_PAIRS:
            raise TooLargeError("GMT's attention over these graphs would not fit in memory.")
        return self.head(self.pool(self.merge(torch.cat(self.layers(graphs, weight), 1)), graphs.batch))
