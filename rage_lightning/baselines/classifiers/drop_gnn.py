"""DropGNN (Papp et al. 2021): one GNN on many copies of a graph, each with some nodes dropped."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch_geometric.utils import scatter

from rage_lightning.baselines.classifiers.base import Classifier
from rage_lightning.baselines.classifiers.layers import node_inputs
from rage_lightning.data.graphs import Graphs
from rage_lightning.data.hashing import uniform
from rage_lightning.nn.backbones import BuiltIn
from rage_lightning.nn.networks import Encoder


@dataclass(eq=False, repr=False, kw_only=True)
class DropGNN(Classifier):
    """There are as many copies as the mean node count r, and a node is dropped with chance 2 / (1 + r).

    Args:
        backbone: The RAGE paper's table 2 uses gcn, and its section D.4 gin.
        max_runs: A limit on the copies, for large graphs.
    """

    default_epochs = 350
    usual_batch = 32

    backbone: BuiltIn = "gcn"
    max_runs: int = 32
    hidden_channels: int = 32
    num_layers: int = 4
    lr: float = 0.01
    halve_every: int | None = 50

    def build(self) -> None:
        nodes = int(self.schema.node_counts.float().mean())
        self.runs, self.drop_rate = min(nodes, self.max_runs), min(2 / (1 + nodes), 0.5)
        widths = [self.inputs, *[self.hidden_channels] * self.num_layers]
        self.layers = nn.ModuleList(
            Encoder(self.backbone, size, self.hidden_channels, 1) for size in widths[:-1]
        )
        self.heads = nn.ModuleList(nn.Linear(size, self.schema.outputs) for size in widths)

    def kept(self, graphs: Graphs) -> Tensor:
        """(runs, N). Nodes are dropped in evaluation too, there always in the same way."""
        run = torch.arange(self.runs, device=graphs.x.device)[:, None]
        chance = uniform(run, graphs.local_node)
        return (torch.rand_like(chance) if self.training else chance) >= self.drop_rate

    def outputs(self, graphs: Graphs, weight: Tensor | None = None) -> Tensor:
        bare = graphs.with_(x=node_inputs(graphs, weight), pair_attr=graphs.pair_attr[:, :0])
        copies = bare.take(torch.arange(len(graphs), device=graphs.x.device).repeat(self.runs))
        hidden = [copies.x * self.kept(graphs).view(-1, 1)]
        for layer in self.layers:
            hidden.append(
                layer(copies.with_(x=hidden[-1]), None if weight is None else weight.repeat(self.runs))
            )
        pooled = (
            scatter(h.unflatten(0, (self.runs, -1)).mean(0), graphs.batch, dim_size=len(graphs))
            for h in hidden
        )
        logits = [F.dropout(head(h), 0.5, self.training) for head, h in zip(self.heads, pooled, strict=True)]
        return torch.stack(logits).sum(0)
