"""Batches cut straight from the packed graphs, so that no workers or collation are needed."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

import torch
from torch import Tensor

from rage_lightning.data.graphs import Graphs

# Nodes plus edges in one evaluation batch: enough to hide Python's overhead, and small in memory.
EVALUATION_SIZE = 30_000


class Instances(Protocol):
    @property
    def explained(self) -> Tensor:
        """The positions of all that get a prediction."""

    def take(self, index: Tensor) -> Graphs: ...

    def sizes(self, index: Tensor) -> Tensor: ...


def chunks(index: Tensor, sizes: Tensor, limit: int = EVALUATION_SIZE) -> list[Tensor]:
    """`index` in consecutive pieces of about `limit`, given the size of each member."""
    pieces = (sizes.cumsum(0) - sizes) // limit
    return list(index.split(pieces.unique_consecutive(return_counts=True)[1].tolist()))


@dataclass
class TrainingBatches:
    """A fresh shuffle each epoch, in batches of even size. Each rank takes its share of each batch.

    The shuffle draws on torch's global generator, which all ranks must have seeded alike.
    """

    instances: Instances
    index: Tensor
    size: int
    rank: int = 0
    ranks: int = 1
    steps: int | None = None  # so many random batches make an epoch, instead of one pass

    def __len__(self) -> int:
        return self.steps or math.ceil(len(self.index) / self.size)

    def __iter__(self) -> Iterator[Graphs]:
        count = len(self.index)
        wanted = self.steps * min(self.size, count) if self.steps else count
        order = torch.cat([torch.randperm(count) for _ in range(math.ceil(wanted / count))])
        for batch in self.index[order[:wanted]].tensor_split(len(self)):
            yield self.instances.take(batch[self.rank :: self.ranks])


@dataclass
class EvaluationBatches:
    """The same batches for any number of ranks, dealt out in turn and padded with empty ones."""

    instances: Instances
    pieces: list[Tensor]
    rank: int = 0
    ranks: int = 1

    def __len__(self) -> int:
        return math.ceil(len(self.pieces) / self.ranks)

    def __iter__(self) -> Iterator[Graphs]:
        own = self.pieces[self.rank :: self.ranks]
        for index in own + [torch.arange(0)] * (len(self) - len(own)):
            yield self.instances.take(index)


@dataclass
class Repeated:
    """One batch, several times. Lightning would take a list for several loaders."""

    graphs: Graphs
    times: int

    def __len__(self) -> int:
        return self.times

    def __iter__(self) -> Iterator[Graphs]:
        return iter([self.graphs] * self.times)
