"""The TUDataset layout: NAME_A.txt, NAME_graph_indicator.txt and their companions."""

from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch.nn import functional as F

from rage_lightning.data.corpus import Corpus, labelled, numbered_table
from rage_lightning.data.graphs import Graphs
from rage_lightning.errors import InputError

MAX_CATEGORIES = 10_000
MUTAGENICITY_ELEMENTS = np.array("C O Cl H N F Br S P I Na K Li Ca".split())  # noqa: SIM905


def find_tu(folder: Path) -> Path | None:
    """The edge file of the one TU set in `folder` or in its `raw/`."""
    found = sorted([*folder.glob("raw/*_A.txt"), *folder.glob("*_A.txt")])
    if len({file.name for file in found}) > 1:
        raise InputError(f"{folder} holds several TU data sets. Give each a folder of its own.")
    return found[0] if found else None


class _Files:
    def __init__(self, edge_file: Path) -> None:
        self.folder, self.name = edge_file.parent, edge_file.name.removesuffix("_A.txt")

    def path(self, part: str) -> Path:
        return self.folder / f"{self.name}_{part}.txt"

    def has(self, part: str) -> bool:
        return self.path(part).exists()

    def read(self, part: str, lines: int | None = None, dtype: str = "int64") -> Tensor:
        try:
            table = pd.read_csv(self.path(part), header=None, dtype=dtype, skipinitialspace=True)
        except (OSError, ValueError) as error:
            raise InputError(f"{self.path(part)} should hold comma-separated numbers: {error}") from error
        values = torch.tensor(table.to_numpy())
        if lines not in (None, len(values)):
            raise InputError(f"{self.path(part)} has {len(values)} lines, but should have {lines}.")
        self.refuse(part, ~values.isfinite().all(1), "a value is missing or infinite")
        return values

    def refuse(self, part: str, faulty: Tensor, fault: str) -> None:
        if faulty.any():
            raise InputError(f"{self.path(part)}, line {int(faulty.nonzero()[0]) + 1}: {fault}.")

    def features(self, owner: str, lines: int, vocabulary: dict[str, list[str]]) -> Tensor:
        """Attributes, then one-hot labels. New labels extend nothing in a given vocabulary."""
        columns = [torch.empty(lines, 0)]
        if self.has(f"{owner}_attributes"):
            columns.append(self.read(f"{owner}_attributes", lines, "float32"))
        for k, column in enumerate(
            self.read(f"{owner}_labels", lines).T if self.has(f"{owner}_labels") else ()
        ):
            names = vocabulary.setdefault(f"{owner} label {k}", [str(v) for v in column.unique().tolist()])
            if len(names) > MAX_CATEGORIES:
                raise InputError(f"{self.path(f'{owner}_labels')} has over {MAX_CATEGORIES} distinct labels.")
            codes = torch.from_numpy(pd.Index(map(int, names)).get_indexer(column.numpy()))
            columns.append(F.one_hot(codes + 1, len(names) + 1)[:, 1:].float())
        return torch.cat(columns, 1)


def read_tu(edge_file: Path, vocabulary: dict[str, list[str]]) -> Corpus:
    """`NAME_edge_gt.txt`, if present, marks the ground truth for each line of `NAME_A.txt`."""
    files, vocabulary = _Files(edge_file), dict(vocabulary)
    graph_of, edges = files.read("graph_indicator")[:, 0] - 1, files.read("A") - 1
    steps = graph_of.diff(prepend=torch.tensor([-1]))
    files.refuse("graph_indicator", (steps < 0) | (steps > 1) | (graph_of < 0), "graphs must count up from 1")
    outside = ((edges < 0) | (edges >= len(graph_of))).any(1) | (edges.size(1) != 2)
    files.refuse("A", outside, f"an edge is two node numbers from 1 to {len(graph_of)}")
    files.refuse("A", graph_of[edges[:, 0]] != graph_of[edges[:, 1]], "the edge joins two graphs")
    graphs, _ = Graphs.from_edges(
        files.features("node", len(graph_of), vocabulary),
        edges.T,
        torch.bincount(graph_of),
        files.features("edge", len(edges), vocabulary),
        files.read("edge_gt", len(edges))[:, 0] if files.has("edge_gt") else None,
    )
    if files.has("graph_labels"):
        y = files.read("graph_labels", len(graphs))[:, 0]
        corpus = labelled(files.name, graphs, y.numpy(), vocabulary=vocabulary)
        if files.name == "Mutagenicity":  # class 0 is the mutagen, and the groups explain only that
            corpus.positive_label = "0"
            graphs.truth &= y[graphs.edge_graph] == 0
            if graphs.x.size(1) == len(MUTAGENICITY_ELEMENTS):
                corpus.kind, corpus.elements = ("molecule", MUTAGENICITY_ELEMENTS[graphs.x.argmax(1).numpy()])
        return corpus
    table = numbered_table(graph=range(1, len(graphs) + 1))
    if files.has("graph_attributes"):
        for k, column in enumerate(files.read("graph_attributes", len(graphs), "float64").T):
            table[f"value{k}"] = column.numpy()
    return Corpus(
        files.name, graphs, table, targets=list(table)[1:], task="regression", vocabulary=vocabulary
    )
