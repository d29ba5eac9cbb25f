"""GraphML and GML files as edge, node and graph tables."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError

import networkx as nx
import pandas as pd

from rage_lightning.data.readers import tables
from rage_lightning.errors import InputError

SUFFIXES = (".graphml", ".gml")
COLUMNS = {"edge": ("graph", "source", "target"), "node": ("graph", "node"), "graph": ("graph",)}


def find_files(path: Path) -> list[Path]:
    files = sorted(path.iterdir()) if path.is_dir() else [path]
    return [f for f in files if tables.suffix_of(f) in SUFFIXES and not f.name.startswith(".")]


def _parse(file: Path) -> Iterator[nx.Graph]:
    if tables.suffix_of(file) == ".graphml":
        with tables.open_binary(file) as stream:
            yield from nx.GraphMLReader()(path=stream)
        return
    graph = nx.read_gml(file, label=None)
    names = nx.get_node_attributes(graph, "label")
    if len(set(names.values())) == len(graph):  # GML's own way to name nodes
        for _, attributes in graph.nodes(data=True):
            del attributes["label"]
        graph = nx.relabel_nodes(graph, names)
    yield graph


def _graphs(file: Path) -> Iterator[tuple[str, nx.Graph]]:
    """One at a time. A graph is named after its file, and numbered if the file holds several."""
    stem, found = Path(file.name.removesuffix(".gz")).stem, _parse(file)
    try:
        first = list(islice(found, 2))
        for number, graph in enumerate(chain(first or [nx.Graph()], found)):
            if not len(graph):
                raise ValueError("it has a graph without nodes, or no graph")
            yield (stem if len(first) == 1 else f"{stem}/{number}"), graph
    except (nx.NetworkXError, ParseError, OSError, ValueError, KeyError) as error:
        raise InputError(f"{file} cannot be read as a graph: {error}") from error


def _table(keys: list[tuple[Any, ...]], attributes: list[dict[str, Any]], *names: str) -> pd.DataFrame:
    """Nested attributes, such as drawing instructions, are left out."""
    table = pd.DataFrame(keys, columns=list(names), dtype=str)
    for name, column in pd.DataFrame(attributes, dtype=object).items() if any(attributes) else ():
        plain = column.dropna().loc[lambda own: ~own.map(type).isin([dict, list])]
        if name not in names and len(plain):
            table[name] = plain.astype(str)
    place = ", ".join(f"{name} {{}}" for name in names).format
    return table.fillna("").set_axis([place(*key) for key in keys])


def read_markup(files: list[Path]) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    keys, attributes = defaultdict[str, list[Any]](list), defaultdict[str, list[Any]](list)
    for name, graph in (named for file in files for named in _graphs(file)):
        members = {"edge": graph.edges(data=True), "node": graph.nodes(data=True), "graph": [(graph.graph,)]}
        for part, rows in members.items():
            default = graph.graph.get(f"{part}_default", {})
            for *key, own in rows:
                keys[part].append((name, *key))
                attributes[part].append(default | own)
    edges, nodes, graphs = (_table(keys[part], attributes[part], *names) for part, names in COLUMNS.items())
    return edges, nodes, graphs
