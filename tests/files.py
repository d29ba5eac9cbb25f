"""Small stand-ins for each layout of data."""

from pathlib import Path

import networkx as nx
import numpy as np
import torch

from rage_lightning.data import generators
from tests.helpers import write


def write_tu(folder, name="TOY", count=40):
    graphs = generators.demo(count, 0).graphs
    files = {
        "A": graphs.edge_index.T + 1,
        "edge_gt": graphs.truth.repeat(2),
        "graph_indicator": graphs.batch + 1,
        "graph_labels": torch.arange(count) % 2,
        "node_labels": graphs.x.argmax(1),
    }
    (raw := Path(folder, name, "raw")).mkdir(parents=True)
    for part, values in files.items():
        np.savetxt(raw / f"{name}_{part}.txt", values, "%d", ", ")
    return raw.parent


def write_faces(folder, count=40):
    """The first pixel is a whitespace byte, as in some of the real images."""
    random = np.random.default_rng(0)
    for i in range(count):
        pixels = random.integers(100, 200, (6, 8), dtype=np.uint8)
        pixels[0, 0], pixels[2] = 10, pixels[2] * (1 - i % 2)
        file = Path(folder, f"p{i:02}", f"p{i:02}_up_sad_{('open', 'sunglasses')[i % 2]}_2.pgm")
        file.parent.mkdir(parents=True)
        file.write_bytes(b"P5\n8 6\n255\n" + pixels.tobytes())
    return Path(folder)


def write_tree_of_life(folder, count=30):
    lines = [f"{100 + i}\t{1 + i / 10}\tBacteria\tX\n" for i in range(count + 1)]
    write(
        f"{folder}/treeoflife.species.evolution.tsv",
        "Species_ID\tEvolution\tDomain\tTaxonomy_level2\n" + "".join(lines),
    )
    for i in range(count):
        edges = nx.cycle_graph(4 + i).to_directed().edges
        write(f"{folder}/treeoflife.interactomes/{100 + i}.txt", "".join(f"P_{a} P_{b}\n" for a, b in edges))
    return Path(folder)


def write_club(name):
    club = nx.relabel_nodes(nx.karate_club_graph(), lambda node: f"<b>{node}")
    for number, node in enumerate(club):
        club.nodes[node].update(age=number / 2, part=("train", "train", "val", "test")[number % 4])
    if name == "club":
        write("club/edges.csv", nx.to_pandas_edgelist(club).to_csv(index=False))
        rows = [f"{n},{own['club']},{own['age']},{own['part']}\n" for n, own in club.nodes(data=True)]
        write("club/nodes.csv", "node,club,age,part\n" + "".join(rows))
    else:
        (nx.write_gml if name.endswith(".gml") else nx.write_graphml)(club, name)
    return {"path": name, "target": "club", "positive_label": "Officer", "split_column": "part"}
