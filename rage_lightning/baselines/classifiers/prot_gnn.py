"""ProtGNN (Zhang et al. 2022): classification by likeness to prototypes, which are real subgraphs."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch_geometric.utils import scatter

from rage_lightning.baselines.classifiers.base import Classifier
from rage_lightning.baselines.classifiers.layers import GCNLayers
from rage_lightning.baselines.search import as_masks, best_states, tree_search, with_only
from rage_lightning.data.graphs import Graphs
from rage_lightning.errors import InputError
from rage_lightning.training.explaining import Explaining

FROZEN_EPOCHS, PROJECT_EVERY, SEARCHED_GRAPHS, SUBGRAPH_NODES = 10, 10, 10, 10


def similarity(squared_distance: Tensor) -> Tensor:
    return ((squared_distance + 1) / (squared_distance + 1e-4)).log()


@dataclass(eq=False, repr=False, kw_only=True)
class ProtGNN(Classifier, Explaining):
    """An edge's influence is the share of the predicted class's similarity whose best match holds it.

    Args:
        prototypes: For each class.
        project_from: The epoch from which prototypes are replaced by subgraphs, every tenth epoch.
        rollouts: Of each search.
        cluster_weight: Of the distance to the nearest prototype of the graph's class.
        separation_weight: Of that to the nearest other one. Both are 0, as in the authors' code: at the
            paper's 0.1 and 0.05 all graphs get one embedding.
    """

    default_epochs = 800
    usual_batch = 24
    max_gradient_norm = 2.0

    prototypes: int = 5
    project_from: int = 100
    rollouts: int = 10
    cluster_weight: float = 0.0
    separation_weight: float = 0.0
    hidden_channels: int = 128
    lr: float = 5e-3
    patience: int | None = 80

    def build(self) -> None:
        classes = self.schema.labels.width
        if classes == 1 or len(self.schema.labels.targets) > 1:
            raise InputError("ProtGNN needs one column of classes.")
        self.layers = GCNLayers(self.inputs, self.hidden_channels, self.num_layers)
        self.vectors = nn.Parameter(torch.rand(classes * self.prototypes, self.hidden_channels))
        self.own = nn.Buffer(
            torch.eye(classes).repeat_interleave(self.prototypes, 1).bool()
        )  # (classes, prototypes)
        self.last = nn.Parameter(torch.where(self.own, 1.0, -0.5))

    @property
    def trained(self) -> list[nn.Parameter]:
        return [
            *self.layers.parameters(),
            self.vectors,
            *[self.last] * (self.schedule.epoch >= FROZEN_EPOCHS),
        ]

    def embed(self, graphs: Graphs, weight: Tensor | None = None) -> Tensor:
        return scatter(self.layers(graphs, weight)[-1], graphs.batch, dim_size=len(graphs), reduce="max")

    def distances(self, graphs: Graphs, weight: Tensor | None = None) -> Tensor:
        return (self.embed(graphs, weight)[:, None] - self.vectors).square().sum(2)

    def outputs(self, graphs: Graphs, weight: Tensor | None = None) -> Tensor:
        return similarity(self.distances(graphs, weight)) @ self.last.T

    def loss(self, graphs: Graphs) -> Tensor:
        distances, own = self.distances(graphs), self.own[graphs.y[:, 0].long()]
        cluster, separation = (
            distances.masked_fill(other, torch.inf).amin(1).mean() for other in (~own, own)
        )
        unit = F.normalize(self.vectors).unflatten(0, (-1, self.prototypes))
        diversity = ((unit @ unit.mT).triu(1) - 0.3).relu().sum()
        penalty = self.cluster_weight * cluster - self.separation_weight * separation + 0.01 * diversity
        penalty = penalty + 5e-4 * self.last[~self.own].abs().sum()
        return self.prediction_loss(graphs, similarity(distances) @ self.last.T) + penalty

    def best_match(self, graph: Graphs, prototype: int) -> tuple[float, Tensor]:
        """The similarity and the nodes (1, N) of one graph's subgraph that is most like a prototype."""

        def score(masks: Tensor) -> Tensor:
            return similarity(self.distances(with_only(graph, masks))[:, prototype])

        scores = tree_search(graph, score, self.rollouts, exploration=5, children=10, leaf_size=5)
        best = best_states(scores, SUBGRAPH_NODES, 1)
        return scores[best[0]], as_masks(best, graph)

    @torch.no_grad()
    def project(self) -> None:
        train = self.schema.split["train"]
        for prototype, label in enumerate(self.own.long().argmax(0).tolist()):
            members = train[self.data.labels_of(train)[:, 0] == label]
            chosen = members[torch.randperm(len(members))[:SEARCHED_GRAPHS]]
            graphs = [self.data.instances.take(one).to(self.device) for one in chosen[:, None]]
            matches = [(*self.best_match(graph, prototype), graph) for graph in graphs if not self.is_late]
            if matches:
                _, nodes, graph = max(matches, key=lambda match: match[0])
                self.vectors[prototype] = self.embed(with_only(graph, nodes))[0]

    def on_train_epoch_start(self) -> None:
        super().on_train_epoch_start()  # all ranks then draw the same graphs
        if self.schedule.epoch >= self.project_from and self.schedule.epoch % PROJECT_EVERY == 0:
            self.project()

    def influence(self, graphs: Graphs) -> Tensor:
        parts = [graphs.x.new_empty(0)]
        for position, label in enumerate(self.outputs(graphs).argmax(1)):
            graph = graphs.take(graphs.rows.new_tensor([position]))
            found = [self.best_match(graph, int(prototype)) for prototype in self.own[label].nonzero()]
            weights = graph.x.new_tensor([likeness for likeness, _ in found])
            holds = torch.cat([nodes for _, nodes in found])[:, graph.pairs].all(1)
            parts.append(F.normalize(weights, p=1, dim=0) @ holds.to(weights))
        return torch.cat(parts).clamp(max=1)
