"""RG-Explainer's generator as the paper states it: one episode and one step at a time, on PyG.

It shares no code with the product. It is the tests' oracle and the benchmark's baseline.
"""

from dataclasses import dataclass

import networkx as nx
import torch
from torch import Tensor, nn
from torch_geometric.data import Data
from torch_geometric.nn import APPNP, MessagePassing
from torch_geometric.utils import subgraph, to_networkx

STOP = -1


class Generator(nn.Module):
    def __init__(self, features: int, width: int = 64, steps: int = 3, alpha: float = 0.15) -> None:
        super().__init__()
        self.theta_1, self.appnp = nn.Linear(features + 2, width, bias=False), APPNP(steps, alpha)
        self.mlp = nn.Sequential(nn.ReLU(), nn.Linear(width, width), nn.ReLU())
        self.theta_3, self.theta_4 = (nn.Linear(width, 1, bias=False) for _ in range(2))


@dataclass
class Instance:
    """A graph, or the neighbourhood of the node `centre`, and the model whose output is explained."""

    graph: Data
    model: nn.Module
    centre: int | None = None
    weights: tuple[float, float, float] = (0.01, 0.1, 1.0)  # of size, radius and similarity
    max_nodes: int = 20

    def __post_init__(self) -> None:
        self.network = to_networkx(self.graph, to_undirected=True)
        self.original = self.ask(self.graph.edge_index)

    @torch.no_grad()
    def ask(self, edge_index: Tensor) -> tuple[Tensor, Tensor]:
        x, layers = self.graph.x, []
        convolutions = (module for module in self.model.modules() if isinstance(module, MessagePassing))
        hooks = [conv.register_forward_hook(lambda *call: layers.append(call[2])) for conv in convolutions]
        if self.centre is None:
            out = self.model(x, edge_index, edge_index.new_zeros(len(x)))[0]
        else:
            out = self.model(x, edge_index)[self.centre]
        for hook in hooks:
            hook.remove()
        return out.log_softmax(0), torch.cat(layers, 1)

    def loss(self, chosen: list[int]) -> float:
        """Equations 5 to 7."""
        edge_index, _ = subgraph(chosen, self.graph.edge_index, num_nodes=len(self.graph.x))
        (log_p, embedding), (goal, original) = self.ask(edge_index), self.original
        radius = max(nx.shortest_path_length(self.network.subgraph(chosen), chosen[0]).values())
        terms = edge_index.size(1), radius, (embedding - original)[chosen[0]].norm()
        return float(
            -(goal.exp() * log_p).sum() + sum(w * t for w, t in zip(self.weights, terms, strict=True))
        )

    def actions(self, generator: Generator, chosen: list[int]) -> tuple[list[int], Tensor]:
        """Equations 1 to 4 and 10: the possible actions, and their log-probabilities."""
        boundary = sorted(nx.node_boundary(self.network, chosen))
        view = chosen + boundary
        edge_index, _ = subgraph(view, self.graph.edge_index, relabel_nodes=True, num_nodes=len(self.graph.x))
        flags = torch.tensor([[node == chosen[0], node in chosen] for node in view])
        h = generator.theta_1(torch.cat([self.graph.x[view], flags], 1))
        h = generator.mlp(generator.appnp(h, edge_index))
        rows, actions = h[len(chosen) :], boundary
        if len(chosen) > 1 or not boundary:
            rows, actions = torch.cat([rows, generator.theta_4(h).softmax(0).T @ h]), [*boundary, STOP]
        return actions, generator.theta_3(rows)[:, 0].log_softmax(0)

    def episode(self, generator: Generator, start: list[int]) -> tuple[list[int], list[Tensor]]:
        chosen, log_probabilities = list(start), []
        while len(chosen) < self.max_nodes:
            actions, log_p = self.actions(generator, chosen)
            pick = int(log_p.exp().multinomial(1))
            log_probabilities.append(log_p[pick])
            if actions[pick] == STOP:
                break
            chosen.append(actions[pick])
        return chosen, log_probabilities

    def policy_loss(self, generator: Generator, seed: int, rollouts: int = 5) -> Tensor:
        """Equations 8 and 9, for one episode."""
        chosen, log_probabilities = self.episode(generator, [seed])
        total = torch.zeros(())
        for size, log_p in enumerate(log_probabilities, 2):
            with torch.no_grad():
                ends = [chosen]
                if size <= len(chosen):
                    ends = [self.episode(generator, chosen[:size])[0] for _ in range(rollouts)]
            total = total + log_p * sum(map(self.loss, ends)) / len(ends)
        return total
