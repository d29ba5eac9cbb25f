"""The LightningDataModule for tasks with one label per graph."""

from dataclasses import replace
from os import PathLike
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rage_lightning.data import sources, splits
from rage_lightning.data.base import BatchSize, DataModule
from rage_lightning.data.corpus import Corpus, Task
from rage_lightning.data.features import Featuriser, Structure
from rage_lightning.data.generators import add_random_edges
from rage_lightning.data.graphs import Graphs
from rage_lightning.data.labels import Labels
from rage_lightning.data.readers.pyg import read_pyg
from rage_lightning.data.readers.tables import find_column
from rage_lightning.data.schema import Schema, fingerprint, graph_hashes
from rage_lightning.settings import check_ranges, constructor_settings


class GraphDataModule(DataModule):
    """Graphs with one or more labels each.

    Args:
        graphs: From Python: a PyG dataset or a list of `Data`.
        path: A file or folder; see docs/data.md for the layouts.
        name: Without a path, the data to generate (demo, ba_2motifs, planted_clique) or to
            download (sunglasses, or any TU set).
        target: The label column, or a list of them.
        task: Inferred from the labels where that is clear.
        positive_label: Of two classes, the one that `probability` and AP refer to.
        split_column: A column holding train, val or test. Otherwise the split is 80/10/10.
        split_seed: Seeds the split, generated graphs and added edges.
        batch_size: Graphs per outer step, over all devices. `auto` is 8 to 128, by the data's size.
        structure: Node features to add: `counts` (degree, triangles, clustering, truss), one-hot
            `degree`, or `none`. `auto` adds counts to graphs whose nodes are all alike.
        standardise: Scale features that are not indicators to mean 0 and variance 1.
        edge_features: Use the edges' own features, such as bond types.
        noise_edges: Random edges to add to each graph, as in the paper's noisy sets.
        count: How many graphs to generate.
        clique_size: Of the planted clique.
    """

    instances: Graphs

    def __init__(
        self,
        graphs: Any = None,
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
        noise_edges: int = 0,
        count: int | None = None,
        clique_size: int = 5,
    ) -> None:
        if isinstance(graphs, str | PathLike):
            graphs, path = None, graphs
        super().__init__(constructor_settings(GraphDataModule, locals(), leave_out="graphs"))
        check_ranges(
            "data", self.settings, noise_edges=(0, 1000), count=(10, 10**6), clique_size=(3, 100)
        )
        self.graphs, self.in_memory = graphs, graphs is not None

    def read(self, vocabulary: dict[str, list[str]]) -> Corpus:
        name, path, seed = (self.settings[key] for key in ("name", "path", "split_seed"))
        if self.in_memory:
            corpus = read_pyg(self.graphs)
        elif name in sources.GENERATED and path is None:
            corpus = sources.generate(
                name, self.settings["count"], seed, self.settings["clique_size"]
            )
        else:
            corpus = sources.read(sources.locate(name, path), vocabulary)
        if self.settings["noise_edges"]:
            corpus.graphs = add_random_edges(corpus.graphs, self.settings["noise_edges"], seed)
        return corpus

    def _labelled(self, labels: Labels) -> tuple[Graphs, Tensor, str]:
        """The graphs, the positions of those with a label, and the fingerprint of it all."""
        graphs = self.corpus.graphs.with_(y=self._encode(labels)[self.corpus.graphs.rows])
        self.sizes = graphs.node_counts + graphs.edge_counts
        content = (
            graphs.x,
            graphs.pairs,
            graphs.pair_attr,
            graphs.node_ptr,
            graphs.y.nan_to_num(-torch.pi),
        )
        return graphs, (~graphs.y.isnan()).any(1).nonzero()[:, 0], fingerprint(*content)

    def _split(self, usable: Tensor) -> splits.Split:
        corpus, seed = self.corpus, self.settings["split_seed"]
        groups = (
            np.arange(len(usable)) if corpus.identity is None else corpus.identity[usable.numpy()]
        )
        if name := self.settings["split_column"] or corpus.split_column:
            column = corpus.table[find_column(corpus.table, name, "--data.split_column")]
            split = splits.column_split(
                column.iloc[corpus.graphs.rows[usable].numpy()], groups, seed
            )
        else:
            split = splits.random_split(groups, seed)
        return {part: usable[index] for part, index in split.items()}

    def fit_schema(self) -> Schema:
        labels = self._infer_labels()
        graphs, usable, digest = self._labelled(labels)
        split = self._split(usable)
        splits.check_split(split, graphs.y, labels)
        labels.fit_scale(graphs.y[split["train"]])
        options = (self.settings[key] for key in ("structure", "standardise", "edge_features"))
        featuriser, self.instances = Featuriser.fit(graphs, split["train"], *options)
        trained_on = graph_hashes(graphs)[split["train"]]
        kind, vocabulary = self.corpus.kind, self.corpus.vocabulary
        self.schema = Schema(kind, False, labels, featuriser, vocabulary, digest, split, trained_on)
        return self.schema

    def adopt(self, schema: Schema, allow_other: bool = False) -> bool:
        if "corpus" not in vars(self) or self.corpus.vocabulary != schema.vocabulary:
            self.corpus = self.read(schema.vocabulary)
        graphs, usable, digest = self._labelled(schema.labels)
        is_own = digest == schema.fingerprint
        if not is_own and not allow_other:
            self._refuse_changed()
        self.instances = schema.featuriser(graphs)
        self.schema = (
            schema
            if is_own
            else replace(schema, split={"train": usable[:0], "val": usable[:0], "test": usable})
        )
        return is_own

    def labels_of(self, index: Tensor) -> Tensor:
        return self.instances.y[index]

    def overlap_with_training(self) -> int:
        """How many test graphs the model was trained on."""
        hashes = graph_hashes(self.corpus.graphs)[self.schema.split["test"]]
        return int(torch.isin(hashes, self.schema.trained_on).sum())
