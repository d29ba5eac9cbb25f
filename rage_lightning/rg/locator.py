"""RG-Explainer 4.3: where in a graph an explanation should start."""

import torch
from torch import Tensor, nn
from torch_geometric.utils import scatter, softmax

from rage_lightning.data.graphs import Graphs


class Locator(nn.Module):
    """Equation 12: omega_v = MLP([z_g, z_v]), of shape (N,). z_g is the nodes' maximum and mean."""

    def __init__(self, embedding_width: int) -> None:
        super().__init__()
        self.mlp = nn.Sequential(
            nn.Linear(3 * embedding_width, 64), nn.ReLU(), nn.Linear(64, 8), nn.ELU(), nn.Linear(8, 1)
        )

    def forward(self, graphs: Graphs, embedding: Tensor) -> Tensor:
        pooled = [scatter(embedding, graphs.batch, reduce=how)[graphs.batch] for how in ("max", "mean")]
        return self.mlp(torch.cat([*pooled, embedding], 1))[:, 0]


def locator_loss(omega: Tensor, reward: Tensor, graph: Tensor) -> Tensor:
    """The mean over graphs of KL(softmax(reward) || softmax(omega)), for some nodes of each."""
    wanted, given = softmax(reward, graph), softmax(omega, graph)
    return (torch.xlogy(wanted, wanted) - wanted * given.clamp(min=1e-12).log()).sum() / (graph.max() + 1)


def top_nodes(graphs: Graphs, keys: Tensor, count: int) -> Tensor:
    """Each graph's `count` nodes with the highest keys (N,), best first; all, if it has fewer."""
    order = keys.argsort(descending=True, stable=True)
    return order[graphs.batch[order].argsort(stable=True)][graphs.local_node < count]
