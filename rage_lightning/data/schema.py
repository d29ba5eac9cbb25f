"""What a model must remember about its data."""

import hashlib
from dataclasses import asdict, dataclass, field
from typing import Any

import torch
from torch import Tensor

from rage_lightning.data.features import Featuriser
from rage_lightning.data.graphs import Graphs
from rage_lightning.data.hashing import mix
from rage_lightning.data.labels import Labels
from rage_lightning.data.splits import Split


@dataclass
class Schema:
    on_nodes: bool
    labels: Labels
    featuriser: Featuriser
    vocabulary: dict[str, list[str]]
    fingerprint: str
    split: Split
    trained_on: Tensor = field(default_factory=lambda: torch.arange(0))  # `graph_hashes` of the training set
    elements: list[str] = field(default_factory=list)  # in the training molecules
    node_counts: Tensor = field(default_factory=lambda: torch.arange(0))  # of the training graphs
    hops: int = 0  # on node tasks, the radius of an instance
    # For an explainer of a frozen model: what was found out about that model, and its own split.
    target: dict[str, Any] = field(default_factory=dict)
    explained: Split = field(default_factory=dict)

    @property
    def outputs(self) -> int:
        return len(self.labels.targets) * self.labels.width

    def has_data_of(self, other: "Schema") -> bool:
        def parts(schema: Schema) -> list[Tensor]:
            return [*schema.split.values(), *schema.explained.values()]

        same_split = fingerprint(*parts(self)) == fingerprint(*parts(other))
        same_target = self.target.get("weights") == other.target.get("weights")
        return self.fingerprint == other.fingerprint and same_split and same_target

    def to_plain(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> "Schema":
        parts: dict[str, Any] = {
            "labels": Labels(**plain["labels"]),
            "featuriser": Featuriser(**plain["featuriser"]),
        }
        return cls(**plain | parts)


def fingerprint(*tensors: Tensor) -> str:
    digest = hashlib.sha256()
    for tensor in tensors:
        digest.update(tensor.contiguous().numpy().data)
    return digest.hexdigest()


def graph_hashes(graphs: Graphs, rounds: int = 8) -> Tensor:
    """(G,) Weisfeiler-Lehman hashes: equal for the same graph, however its nodes are numbered."""

    colour = torch.zeros(len(graphs.x), dtype=torch.long)
    for column in graphs.x.view(torch.int32).T if graphs.x.numel() else ():
        colour = mix(colour + column)
    low, high = graphs.pairs
    for _ in range(rounds):
        sent = mix(colour)
        colour = mix(colour.index_add(0, low, sent[high]).index_add_(0, high, sent[low]))
    return torch.zeros(len(graphs), dtype=torch.long).index_add_(0, graphs.batch, colour)


@dataclass
class Given:
    """The labels and features that an already trained model dictates."""

    labels: Labels
    featuriser: Featuriser
    vocabulary: dict[str, list[str]]
