"""The LightningDataModule for tasks with one label per node of a single graph."""

from collections.abc import Iterator
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from rage_lightning.data import node_generators, sources
from rage_lightning.data.balls import Balls, node_numbers
from rage_lightning.data.base import BatchSize, DataModule
from rage_lightning.data.batches import Repeated
from rage_lightning.data.corpus import Corpus, Piece, Task
from rage_lightning.data.features import Structure
from rage_lightning.data.graphs import Graphs
from rage_lightning.data.readers.pyg import read_pyg_nodes
from rage_lightning.data.schema import Schema
from rage_lightning.errors import InputError, listing
from rage_lightning.settings import constructor_settings

WHOLE_GRAPH_STEPS = 20  # in an epoch of training on labels


class NodeDataModule(DataModule):
    """One graph, some of whose nodes are to be explained.

    Args:
        graph: From Python: a PyG `Data`. Its train, val and test masks are used if it has them.
        instances: The nodes to explain, by name (by number if they have no names). Default: all.
        path: A GraphML or GML file, or a folder with edges.csv and nodes.csv; see docs/data.md.
        name: Without a path, the graph to generate: ba_shapes, ba_community, tree_cycles, tree_grid.
        target: The label column.
        task: Inferred from the labels where that is clear.
        positive_label: Of two classes, the one that `probability` and AP refer to.
        split_column: A column holding train, val or test. Otherwise the split is 80/10/10.
        split_seed: Seeds the split and a generated graph.
        batch_size: Nodes per step, over all devices.
        structure: Node features to add: `counts`, one-hot `degree`, or `none`, as for graphs.
        standardise: Scale features that are not indicators to mean 0 and variance 1.
        edge_features: Use the edges' own features, such as weights.
    """

    on_nodes = True
    instances: Balls

    def __init__(
        self,
        graph: Any = None,
        instances: list[int | str] | None = None,
        path: str | PathLike | None = None,
        name: str | None = None,
        target: str | list[str] | None = None,
        task: Task | None = None,
        positive_label: str | int | bool | None = None,
        split_column: str | None = None,
        split_seed: int = 0,
        batch_size: BatchSize = "auto",
        structure: Structure = "auto",
        standardise: bool = True,
        edge_features: bool = True,
    ) -> None:
        if isinstance(graph, str | PathLike):
            graph, path = None, graph
        super().__init__(constructor_settings(NodeDataModule, locals(), leave_out="graph"))
        self.graph, self.in_memory = graph, graph is not None

    def pieces(self, vocabulary: dict[str, list[str]]) -> Iterator[Piece]:
        name, path = self.settings["name"], self.settings["path"]
        if self.in_memory:
            corpus = read_pyg_nodes(self.graph)
        elif path is not None:
            return sources.pieces(sources.locate(name, path), self._reading(vocabulary, on_nodes=True))
        elif name in node_generators.GENERATORS:
            corpus = node_generators.generate(name, self.settings["split_seed"])
        else:
            raise InputError(
                f"Give --data.path, or a --data.name from {listing(node_generators.GENERATORS)}."
            )
        return iter([Piece(len(corpus.table), lambda: corpus)])

    def _chosen(self, corpus: Corpus) -> Tensor:
        wanted, nodes = self.settings["instances"], len(corpus.graphs.x)
        if wanted is None:
            return torch.arange(nodes) if corpus.explained is None else torch.tensor(corpus.explained)
        if corpus.node_names is None:
            return node_numbers(wanted, nodes).unique()
        names = pd.Index(corpus.node_names[corpus.graphs.origin.numpy()])
        found = names.get_indexer([str(name) for name in wanted])
        if (found < 0).any() or not len(found):
            raise InputError(f"--data.instances: there is no node {listing(np.array(wanted)[found < 0])}.")
        return torch.from_numpy(found).unique()

    @property
    def _rows(self) -> Tensor:
        return torch.arange(len(self.corpus.table))

    def hold(self, corpus: Corpus, featurised: Graphs, schema: Schema) -> Balls:
        return Balls(featurised, schema.hops, self._chosen(corpus))

    def labels_of(self, index: Tensor) -> Tensor:
        return self.instances.graph.y[index]

    def overlap_with_training(self) -> int:
        return 0  # a node of another graph is another node

    def labelled_batches(self, part: str) -> Repeated:
        """The whole graph, with the labels of one part."""
        graph, index = self.instances.graph, self.schema.split[part]
        y = torch.full_like(graph.y, torch.nan).index_copy_(0, index, graph.y[index])
        return Repeated(graph.with_(y=y), WHOLE_GRAPH_STEPS if part == "train" else 1)
