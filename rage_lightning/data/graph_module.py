"""The LightningDataModule for tasks with one label per graph."""

from collections.abc import Iterator
from functools import cached_property
from os import PathLike
from typing import Any, Literal

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from rage_lightning.data import sources
from rage_lightning.data.base import BatchSize, DataModule
from rage_lightning.data.chemistry import scaffold
from rage_lightning.data.corpus import Corpus, Piece, Task
from rage_lightning.data.features import Structure
from rage_lightning.data.generators import add_random_edges
from rage_lightning.data.graphs import Graphs
from rage_lightning.data.readers.pyg import read_pyg
from rage_lightning.data.schema import Given, Schema, graph_hashes
from rage_lightning.errors import InputError, listing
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
        smiles_column: Inferred where that is clear.
        truth_smarts: A pattern whose matches are the true explanation, for scoring only.
        split: How to cut 80/10/10: at random, or keeping each Murcko scaffold on one side.
        split_column: A column holding train, val or test, to use instead.
        split_seed: Seeds the split, generated graphs and added edges.
        batch_size: Graphs per outer step, over all devices. `auto` is 8 to 128, by the data's size.
        structure: Node features to add: `counts` (degree, triangles, clustering, truss), one-hot
            `degree`, or `none`. `auto` adds counts to networks, and to pixels their place and contrast.
            `paper` adds degrees where all nodes are alike.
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
        smiles_column: str | None = None,
        truth_smarts: str | None = None,
        split: Literal["random", "scaffold"] = "random",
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
        check_ranges("data", self.settings, noise_edges=(0, 1000), count=(10, 10**6), clique_size=(3, 100))
        self.graphs, self.in_memory = graphs, graphs is not None

    def pieces(self, vocabulary: dict[str, list[str]]) -> Iterator[Piece]:
        options = self.settings
        name, path, seed = options["name"], options["path"], options["split_seed"]
        if self.in_memory:
            corpus = read_pyg(self.graphs)
        elif name in sources.GENERATED and path is None:
            corpus = sources.generate(name, options["count"], seed, options["clique_size"])
        else:
            reading = self._reading(
                vocabulary,
                smiles_column=options["smiles_column"],
                truth_smarts=options["truth_smarts"],
                surroundings=options["structure"] == "auto",
            )
            found = sources.pieces(sources.locate(name, path), reading)
            if not options["noise_edges"]:
                return found
            corpus = sources.whole(found)
        if options["noise_edges"]:
            corpus.graphs = add_random_edges(corpus.graphs, options["noise_edges"], seed)
            corpus.kind = "network" if corpus.structures else corpus.kind
        return iter([Piece(len(corpus.table), lambda: corpus)])

    @property
    def _rows(self) -> Tensor:
        return self.corpus.graphs.rows

    def hold(self, corpus: Corpus, featurised: Graphs, schema: Schema) -> Graphs:
        return featurised

    @cached_property
    def _hashes(self) -> Tensor:
        return graph_hashes(self.corpus.graphs)

    def _note_conflicts(self, graphs: Graphs, hashes: Tensor) -> None:
        """Both rows stay in use: repeated measurements may well differ."""
        groups = pd.DataFrame(graphs.y.numpy(), graphs.rows.numpy()).groupby(hashes.numpy())
        clashing = (groups.transform("nunique") > 1).any(axis=1)
        for rows in clashing.index[clashing].groupby(hashes.numpy()[clashing]).values():
            lines = listing(self.corpus.table.index[rows])
            note = f"the same structure, stereochemistry aside, has different labels (lines {lines})"
            self.corpus.warnings |= dict.fromkeys(rows.tolist(), note)

    def _groups(self, usable: Tensor) -> np.ndarray:
        """Copies of a molecule stay together. Other data is cut as the RAGE paper cuts it."""
        corpus = self.corpus
        if self.settings["split"] == "scaffold":
            if not corpus.structures or self.settings["split_column"]:
                raise InputError("--data.split scaffold needs SMILES or an SD file, and no split column.")
            return np.array([scaffold(corpus.molecule(i)) for i in usable.tolist()])
        return self._hashes[usable].numpy() if corpus.structures else super()._groups(usable)

    def fit_schema(self, given: Given | None = None, auto_structure: bool = True, hops: int = 0) -> Schema:
        schema = super().fit_schema(given, auto_structure, hops)
        corpus, graphs, train = self.corpus, self.instances, schema.split["train"]
        schema.trained_on, schema.node_counts = self._hashes[train], graphs.node_counts[train]
        if corpus.structures:
            self._note_conflicts(graphs, self._hashes)
        if corpus.elements is not None:
            seen = corpus.elements[graphs.origin[torch.isin(graphs.batch, train)].numpy()]
            schema.elements = np.unique(seen).tolist()
        return schema

    def labels_of(self, index: Tensor) -> Tensor:
        return self.instances.y[index]

    def overlap_with_training(self) -> int:
        hashes = self._hashes[self.schema.split["test"]]
        return int(torch.isin(hashes, self.schema.trained_on).sum())
