"""GraphML and GML files as edge, node and graph tables."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError

import networkx as nx
import pandas as pd

from rage_lightning.data.readers import tables
from rage_lightning.errors import InputError

SUFFIXES = (".graphml", ".gml")


def find_files(path: Path) -> list[Path]:
    files = sorted(path.iterdir()) if path.is_dir() else [path]
    return [f for f in files if tables.suffix_of(f) in SUFFIXES and not f.name.startswith(".")]


def _graphs(file: Path) -> Iterator[tuple[str, nx.Graph]]:
    """A graph is named after its file, and numbered if the file holds several."""
    stem = Path(file.name.removesuffix(".gz")).stem
    try:
        if tables.suffix_of(file) == ".gml":
            graph = nx.read_gml(file, label=None)
            names = nx.get_node_attributes(graph, "label")
            if len(set(names.values())) == len(graph):  # GML's own way to name nodes
                for _, attributes in graph.nodes(data=True):
                    del attributes["label"]
                graph = nx.relabel_nodes(graph, names)
            found = [graph]
        else:
            with tables.open_binary(file) as stream:
                found = list(nx.GraphMLReader()(path=stream))
    except (nx.NetworkXError, ParseError, OSError, ValueError, KeyError) as error:
        raise InputError(f"{file} cannot be read as a graph: {error}") from error
    if not found or not all(map(len, found)):
        raise InputError(f"{file} has a graph without nodes, or no graph.")
    for number, graph in enumerate(found):
        yield (stem if len(found) == 1 else f"{stem}/{number}"), graph


def _row(attributes: dict[str, Any], **keys: object) -> dict[str, str]:
    """Nested attributes, such as drawing instructions, are left out."""
    plain = {name: v for name, v in attributes.items() if not isinstance(v, dict | list)}
    return {name: str(value) for name, value in (keys | plain | keys).items()}


def read_markup(files: list[Path]) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    edges, nodes, graphs = [], [], []
    for name, graph in (named for file in files for named in _graphs(file)):
        node_default, edge_default = (graph.graph.get(f"{o}_default", {}) for o in ("node", "edge"))
        graphs.append(_row(graph.graph, graph=name))
        nodes += [_row(node_default | own, graph=name, node=n) for n, own in graph.nodes(data=True)]
        edges += [
            _row(edge_default | own, graph=name, source=a, target=b) for a, b, own in graph.edges(data=True)
        ]

    def table(rows: list[dict[str, str]], *keys: str) -> pd.DataFrame:
        places = [", ".join(f"{key} {row[key]}" for key in keys) for row in rows]
        return pd.DataFrame(rows, places, None if rows else list(keys), dtype=str).fillna("")

    return (table(edges, "graph", "source", "target"), table(nodes, "graph", "node"), table(graphs, "graph"))
