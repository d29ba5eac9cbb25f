"""What a model must remember about its data."""

import hashlib
from dataclasses import asdict, dataclass, field
from typing import Any

import torch
from torch import Tensor

from rage_lightning.data.corpus import Kind
from rage_lightning.data.features import Featuriser
from rage_lightning.data.graphs import Graphs
from rage_lightning.data.labels import Labels
from rage_lightning.data.splits import Split


@dataclass
class Schema:
    kind: Kind
    on_nodes: bool
    labels: Labels
    featuriser: Featuriser
    vocabulary: dict[str, list[str]]
    fingerprint: str
    split: Split
    trained_on: Tensor  # `graph_hashes` of the training set
    elements: list[str] = field(default_factory=list)  # in the training molecules

    @property
    def outputs(self) -> int:
        return len(self.labels.targets) * self.labels.width

    def has_data_of(self, other: "Schema") -> bool:
        same_split = all(
            torch.equal(index, other.split[part]) for part, index in self.split.items()
        )
        return self.fingerprint == other.fingerprint and same_split

    def to_plain(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> "Schema":
        parts = {
            "labels": Labels(**plain["labels"]),
            "featuriser": Featuriser(**plain["featuriser"]),
        }
        return cls(**plain | parts)


def fingerprint(*tensors: Tensor) -> str:
    digest = hashlib.sha256()
    for tensor in tensors:
        digest.update(tensor.contiguous().numpy())
    return digest.hexdigest()


def graph_hashes(graphs: Graphs, rounds: int = 8) -> Tensor:
    """(G,) Weisfeiler-Lehman hashes: equal for the same graph, however its nodes are numbered."""

    def mix(value: Tensor) -> Tensor:
        value = (value ^ (value >> 31)) * 0x2545F4914F6CDD1D + 1  # wraps around
        return value ^ (value >> 29)

    colour = torch.zeros(len(graphs.x), dtype=torch.long)
    for column in graphs.x.view(torch.int32).T if graphs.x.numel() else ():
        colour = mix(colour + column)
    low, high = graphs.pairs
    for _ in range(rounds):
        sent = mix(colour)
        colour = mix(colour.index_add(0, low, sent[high]).index_add_(0, high, sent[low]))
    return torch.zeros(len(graphs), dtype=torch.long).index_add_(0, graphs.batch, colour)
