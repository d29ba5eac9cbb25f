"""From a graph's given features to the model's inputs. Fitted on the training set, then stored."""

from dataclasses import dataclass, field
from typing import Literal

import torch
from torch import Tensor
from torch.nn import functional as F

from rage_lightning.data.graphs import Graphs
from rage_lightning.data.structure import degrees, structural_features
from rage_lightning.errors import InputError

Structure = Literal["auto", "counts", "degree", "paper", "none"]
MAX_ONE_HOT_DEGREE = 1000


def _standardisation(values: Tensor) -> list[list[float]]:
    """Each column's mean and scale. Indicator and constant columns stay as they are."""
    if not values.numel():
        return []
    scale, mean = torch.std_mean(values, 0, correction=0)
    leave = ((values == 0) | (values == 1)).all(0) | (scale <= 1e-6 * mean.abs())
    return [mean.masked_fill(leave, 0).tolist(), scale.masked_fill(leave, 1).tolist()]


def _standardised(values: Tensor, statistics: list[list[float]]) -> Tensor:
    if not statistics:
        return values
    mean, scale = values.new_tensor(statistics)
    return (values - mean) / scale


@dataclass
class Featuriser:
    given_node_features: int
    edge_features: int
    structure: Structure = "none"
    max_degree: int = 0
    node_features: int = 0
    node_statistics: list[list[float]] = field(default_factory=list)
    edge_statistics: list[list[float]] = field(default_factory=list)

    @classmethod
    def fit(
        cls, graphs: Graphs, train: Tensor, structure: Structure, standardise: bool, use_edges: bool
    ) -> tuple["Featuriser", Graphs]:
        """The featuriser for the graphs at positions `train`, and all the graphs featurised."""
        if structure in ("auto", "paper"):
            are_alike = bool((graphs.x == graphs.x[0]).all())
            structure = "counts" if structure == "auto" else "degree" if are_alike else "none"
        featuriser = cls(graphs.x.size(1), graphs.pair_attr.size(1) * use_edges, structure)
        if structure == "degree":
            featuriser.max_degree = min(int(degrees(graphs).max()), MAX_ONE_HOT_DEGREE)
        graphs = featuriser._extended(graphs)
        featuriser.node_features = graphs.x.size(1)
        if standardise:
            in_train = torch.isin(graphs.batch, train)
            featuriser.node_statistics = _standardisation(graphs.x[in_train])
            featuriser.edge_statistics = _standardisation(graphs.pair_attr[graphs.edges_of(train)])
        return featuriser, featuriser._scaled(graphs)

    @classmethod
    def unchanged(cls, graphs: Graphs) -> "Featuriser":
        return cls(graphs.x.size(1), graphs.pair_attr.size(1), node_features=max(graphs.x.size(1), 1))

    @property
    def inputs(self) -> int:
        return self.node_features + self.edge_features

    def __call__(self, graphs: Graphs) -> Graphs:
        nodes, edges = graphs.x.size(1), graphs.pair_attr.size(1)
        if not len(graphs.truth):
            graphs, edges = (
                graphs.with_(pair_attr=graphs.x.new_empty(0, self.edge_features)),
                self.edge_features,
            )
        if nodes != self.given_node_features or self.edge_features not in (0, edges):
            raise InputError(
                f"The model was trained on {self.given_node_features} node and {self.edge_features} "
                f"edge features, but these graphs have {nodes} and {edges}. Give it the same features."
            )
        return self._scaled(self._extended(graphs))

    def recounted(self, graphs: Graphs) -> Graphs:
        """Featurised graphs whose edges have changed, with the structural features that now hold."""
        given = self.given_node_features
        fresh = self._extended(graphs.with_(x=graphs.x[:, :given])).x
        fresh = _standardised(fresh, self.node_statistics)[:, given:]
        return graphs.with_(x=torch.cat([graphs.x[:, :given], fresh], 1))

    def _extended(self, graphs: Graphs) -> Graphs:
        columns = [graphs.x]
        if self.structure == "degree":
            columns.append(F.one_hot(degrees(graphs).clamp(max=self.max_degree), self.max_degree + 1))
        elif not self.given_node_features:
            columns.append(graphs.x.new_ones(len(graphs.x), 1))
        if self.structure == "counts":
            columns.append(structural_features(graphs))
        x = torch.cat(columns, 1) if len(columns) > 1 else graphs.x
        return graphs.with_(x=x, pair_attr=graphs.pair_attr[:, : self.edge_features])

    def _scaled(self, graphs: Graphs) -> Graphs:
        return graphs.with_(
            x=_standardised(graphs.x, self.node_statistics),
            pair_attr=_standardised(graphs.pair_attr, self.edge_statistics),
        )
