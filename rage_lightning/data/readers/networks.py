"""Networks as edge, node and label tables. GraphML and GML files are turned into such tables."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from rage_lightning.data.corpus import Corpus, Reading
from rage_lightning.data.graphs import Graphs
from rage_lightning.data.labels import parse_cells
from rage_lightning.data.readers import markup, tables
from rage_lightning.errors import InputError, listing

GRAPH = ("graph", "graph_id", "network", "network_id")
NODE = ("node", "node_id", "id", "name")
ENDS = (("source", "target"), ("from", "to"), ("src", "dst"), ("node1", "node2"))
TRUTH = "truth"
MAX_CATEGORIES = 100


@dataclass
class Sheet:
    """A table, and the file that messages name."""

    table: pd.DataFrame
    file: Path

    def key(self, *spellings: str) -> pd.Series:
        name = tables.match_column(self.table, *spellings)
        if name is None:
            raise InputError(
                f"{self.file} needs a column called {' or '.join(spellings)}. "
                f"It has {listing(self.table, 30)}."
            )
        codes, distinct = pd.factorize(self.table[name])  # names repeat, so each is stripped once
        names = distinct.str.strip()
        self.refuse((names == "")[codes], f"{name} is empty")
        return pd.Series(names[codes], self.table.index, name=name)

    def refuse(self, faulty: pd.Series | np.ndarray, fault: str) -> None:
        if faulty.any():
            line = self.table.index[np.asarray(faulty)][0]
            raise InputError(f"{self.file}, {tables.place(line)}: {fault}.")

    def others(self, *left_out: str | None) -> pd.DataFrame:
        names = (tables.match_column(self.table, name) for name in left_out if name)
        return self.table.drop(columns=[name for name in names if name])


def end_columns(table: pd.DataFrame) -> tuple[str, str] | None:
    return next((ends for ends in ENDS if all(tables.match_column(table, e) for e in ends)), None)


def _sheet(folder: Path, *stems: str) -> Sheet | None:
    files = [
        file
        for file in sorted(folder.iterdir())
        if file.name.lower().split(".")[0] in stems and tables.suffix_of(file) in tables.SUFFIXES
    ]
    if len(files) > 1:
        raise InputError(f"{folder} has both {files[0].name} and {files[1].name}. Keep one.")
    return Sheet(tables.read_table(files[0]), files[0]) if files else None


def find_sheets(path: Path) -> tuple[Sheet, Sheet | None, Sheet | None] | None:
    """The edge, node and label tables, if the path holds networks."""
    labels = _sheet(path, "labels", "graphs") if path.is_dir() else None
    if files := markup.find_files(path):
        edges, nodes, graphs = (Sheet(table, path) for table in markup.read_markup(files))
        return edges, nodes, labels or graphs
    if path.is_dir():
        found = _sheet(path, "edges")
        return (found, _sheet(path, "nodes"), labels) if found else None
    if tables.suffix_of(path) in tables.SUFFIXES and end_columns(next(tables.table_chunks(path, 1))):
        return Sheet(tables.read_table(path), path), None, None
    return None


def _features(sheet: Sheet, table: pd.DataFrame, owner: str, reading: Reading) -> Tensor:
    """Numeric columns as they are, and text as one-hot categories. Text that names things is skipped."""
    vocabulary, columns = reading.vocabulary, [np.empty((len(table), 0))]
    is_new = f"{owner} columns" not in vocabulary
    for name in list(table) if is_new else vocabulary[f"{owner} columns"]:
        text, numbers = parse_cells(table[tables.find_column(table, name, str(sheet.file))])
        key, levels = f"{owner} column {name}", text[text != ""].unique()
        if is_new and numbers.count() <= (text != "").sum() / 2:
            if not 0 < len(levels) <= min(MAX_CATEGORIES, len(text) / 2):
                reading.remarks.append(f"The {owner} column {name!r} is not used as a feature.")
                continue
            vocabulary[key] = sorted(levels)
        if key in vocabulary:
            columns.append(
                np.eye(len(vocabulary[key]) + 1)[:, :-1][pd.Index(vocabulary[key]).get_indexer(text)]
            )
        else:
            sheet.refuse(numbers.isna(), f"{name} needs a number. Fill it in, or remove the column")
            columns.append(numbers.to_numpy()[:, None])
        if is_new:
            vocabulary.setdefault(f"{owner} columns", []).append(name)
    vocabulary.setdefault(f"{owner} columns", [])
    return torch.from_numpy(np.hstack(columns)).float()


def _graph_names(sheet: Sheet, default: str) -> pd.Series:
    if tables.match_column(sheet.table, *GRAPH):
        return sheet.key(*GRAPH)
    return pd.Series(default, sheet.table.index)


def _pack(edges: Sheet, nodes: Sheet | None, reading: Reading) -> tuple[Graphs, pd.Index, np.ndarray]:
    """The graphs, their names, and the nodes' names."""
    ends = [edges.key(name) for name in end_columns(edges.table) or ENDS[0]]
    owner = _graph_names(edges, edges.file.stem)
    mentioned = pd.MultiIndex.from_arrays([owner.repeat(2), np.column_stack(ends).ravel()])
    if nodes is None:
        known = mentioned.unique()
        x = _features(edges, pd.DataFrame(index=range(len(known))), "node", reading)
    else:
        names, node_owner = nodes.key(*NODE), _graph_names(nodes, edges.file.stem)
        known = pd.MultiIndex.from_arrays([node_owner, names])
        nodes.refuse(known.duplicated(), "this node is listed twice")
        x = _features(nodes, nodes.others(names.name, node_owner.name, *reading.reserved), "node", reading)
    graph_of, graph_names = pd.factorize(known.get_level_values(0))
    order = graph_of.argsort(kind="stable")
    index = known[order].get_indexer(mentioned).reshape(-1, 2)
    edges.refuse((index < 0).any(1), "this edge names a node that the node table does not list")
    truth = tables.match_column(edges.table, TRUTH)
    own = edges.others(*(end.name for end in ends), owner.name, truth, "id", *reading.reserved)
    graphs, _ = Graphs.from_edges(
        x[order],
        torch.from_numpy(index).T,
        torch.from_numpy(np.bincount(graph_of)),
        _features(edges, own, "edge", reading),
        torch.tensor(parse_cells(edges.table[truth])[0].isin(["1", "true"]).to_numpy()) if truth else None,
    )
    if merged := len(index) - len(graphs.truth):
        reading.remarks.append(f"{merged} edges are self-loops, repeats or reverses, and are merged.")
    return graphs, graph_names, known.get_level_values(1).to_numpy()[order]


def _one_row_per_graph(edges: Sheet, reading: Reading) -> Sheet:
    """Labels that are repeated on each line of the edge table."""
    owner = _graph_names(edges, edges.file.stem).rename(GRAPH[0])
    names = [n for wanted in reading.reserved if (n := tables.match_column(edges.table, wanted))]
    return Sheet(pd.concat([owner, edges.table[names]], axis=1).drop_duplicates(), edges.file)


def _aligned(labels: Sheet, keys: pd.Series, names: pd.Index) -> tuple[pd.DataFrame, np.ndarray]:
    """The label table with a blank row for each name that it lacks, and the row of each name."""
    labels.refuse(keys.duplicated(), f"this {keys.name} has a second row of labels")
    absent = names[~names.isin(keys)]
    blank = pd.DataFrame({keys.name: absent}, index=[f"{keys.name} {name}" for name in absent])
    table = pd.concat([labels.table, blank]).fillna("") if len(absent) else labels.table
    return table, pd.Index([*keys, *absent]).get_indexer(names)


def read_networks(name: str, sheets: tuple[Sheet, Sheet | None, Sheet | None], reading: Reading) -> Corpus:
    """One row per graph, or on a node task one row per node of the one graph."""
    edges, nodes, labels = sheets
    graphs, graph_names, node_names = _pack(edges, nodes, reading)
    if not reading.on_nodes:
        labels = labels or _one_row_per_graph(edges, reading)
        table, rows = _aligned(labels, labels.key(*GRAPH, "id", "name", "file"), graph_names)
        order = torch.from_numpy(rows.argsort())
        graphs = graphs.with_(rows=torch.from_numpy(rows)).take(order)
        problems = dict.fromkeys(np.setdiff1d(range(len(table)), rows).tolist(), "no such graph")
    else:
        if len(graphs) > 1:
            raise InputError(f"{name} holds {len(graphs)} graphs, but a node task needs one.")
        if labels is None or tables.match_column(labels.table, *GRAPH):
            labels = nodes or Sheet(pd.DataFrame({NODE[0]: []}, dtype=str), edges.file)
        table, rows = _aligned(labels, labels.key(*NODE), pd.Index(node_names))
        labels.refuse(~np.isin(range(len(labels.table)), rows), "this node is not in the graph")
        graphs, problems = graphs.renumbered(torch.from_numpy(rows)), {}
    return Corpus(
        name,
        graphs,
        table,
        problems=problems,
        node_names=node_names,
        vocabulary=reading.vocabulary,
        remarks=reading.remarks,
    )
