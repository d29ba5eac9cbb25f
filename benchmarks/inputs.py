"""Generated inputs of any size, in every layout."""

import random
from functools import cache
from pathlib import Path

import pandas as pd
import torch
from rdkit import Chem
from torch_geometric.data import Data

from rage_lightning.data.generators import demo
from tests.files import write_faces, write_tree_of_life, write_tu

LINKS = ["C", "CC", "C(C)", "O", "N", "C(=O)", "c1ccc(cc1)", "C1CCC(CC1)", "C(Cl)", "c1cnc(nc1)", "S"]
SHAPES = ("usual", "tiny", "huge", "hubs")


def graphs(shape: str, count: int) -> list[Data]:
    """As many nodes as `count` graphs of 25 have: in such graphs, in triples, in four trees, or in stars."""
    nodes = {"usual": 25, "tiny": 3, "huge": count * 25 // 4, "hubs": 1000}[shape]
    children = torch.arange(1, nodes)

    def one(label: int) -> Data:
        parents = (torch.rand(nodes - 1) * children).long() * (shape != "hubs")
        return Data(
            torch.eye(4)[torch.randint(4, (nodes,))],
            torch.stack([parents, children]),
            y=torch.tensor([label]),
        )

    return [one(i % 2) for i in range(min(count * 25 // nodes, 3 * count))]


@cache
def _molecules(count: int) -> pd.DataFrame:
    choose = random.Random(0).choices
    smiles = ["C" + "".join(choose(LINKS, k=9)) + ("C(=O)O", "[N+](=O)[O-]")[i % 2] for i in range(count)]
    return pd.DataFrame({"smiles": smiles, "active": [i % 2 for i in range(count)]})


@cache
def write_table(folder: Path, count: int) -> Path:
    _molecules(count).to_csv(file := folder / "table.csv", index=False)
    return file


@cache
def write_sheet(folder: Path, count: int) -> Path:
    _molecules(count).to_excel(file := folder / "table.xlsx", index=False)
    return file


@cache
def write_sdf(folder: Path, count: int) -> Path:
    blocks = [f"{Chem.MolToMolBlock(Chem.MolFromSmiles(s))}$$$$\n" for s in _molecules(400)["smiles"]]
    (file := folder / "library.sdf").write_text("".join(blocks) * (count // 400))
    return file


def _edges(count: int) -> pd.DataFrame:
    packed = demo(count, 0).graphs
    source, target = packed.local_node[packed.pairs]
    return pd.DataFrame({"graph": packed.edge_graph, "source": source, "target": target})


@cache
def write_edges(folder: Path, count: int) -> Path:
    (folder / "network").mkdir()
    _edges(count).to_csv(folder / "network" / "edges.csv", index=False)
    return folder / "network"


@cache
def write_graphml(folder: Path, count: int) -> Path:
    edge = '<edge source="{1}" target="{2}"/>'.format
    bodies = ("".join(edge(*row) for row in own.to_numpy()) for _, own in _edges(count).groupby("graph"))
    content = "".join(f'<graph edgedefault="undirected">{body}</graph>' for body in bodies)
    (file := folder / "all.graphml").write_text(
        f'<graphml xmlns="http://graphml.graphdrawing.org/xmlns">{content}</graphml>'
    )
    return file


WRITERS = {
    "CSV": write_table,
    "xlsx": write_sheet,
    "SDF": write_sdf,
    "edge tables": write_edges,
    "GraphML": write_graphml,
    "TU": cache(lambda folder, count: write_tu(folder, count=count)),
    "faces": lambda folder, count: write_faces(folder / "faces", count // 4),
    "tree of life": lambda folder, count: write_tree_of_life(folder / "life", count // 40),
}
