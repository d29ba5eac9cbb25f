"""The Tree of Life interactomes of Zitnik et al. 2019, in their published layout."""

from pathlib import Path

import numpy as np
import pandas as pd
import torch

from rage_lightning.data.corpus import Corpus
from rage_lightning.data.graphs import Graphs
from rage_lightning.data.readers.tables import find_column, read_rows, read_table
from rage_lightning.errors import InputError

SPECIES_FILE = "treeoflife.species.evolution.tsv"
NETWORKS = "treeoflife.interactomes"
FEATURES = "treeoflife.features"


def _features(file: Path, proteins: np.ndarray) -> torch.Tensor:
    """The user's features: lines of a protein's name and its numbers."""
    by_name = {cells[0]: cells[1:] for _, cells in read_rows(file)}
    try:
        x = torch.from_numpy(np.array([by_name[name] for name in proteins], dtype=np.float32))
    except KeyError as error:
        raise InputError(f"{file} has no line for protein {error}.") from error
    except ValueError as error:
        raise InputError(f"{file}: each line needs a name and the same count of numbers.") from error
    if not x.isfinite().all():
        raise InputError(f"{file} holds NaN or infinity.")
    return x


def _network(file: Path, feature_folder: Path) -> tuple[Graphs, np.ndarray]:
    ends = []
    for line, cells in read_rows(file):
        if len(pair := [cell for cell in cells if cell]) != 2:
            raise InputError(f"{file}, line {line}: expected two protein names.")
        ends += pair
    if not ends:
        raise InputError(f"{file} has no interactions. Remove it to skip this species.")
    codes, proteins = pd.factorize(np.array(ends, dtype=object))
    x = torch.empty(len(proteins), 0)
    if feature_folder.is_dir():
        x = _features(feature_folder / file.name, proteins)
    return Graphs.from_edges(x, torch.from_numpy(codes).view(-1, 2).T, torch.tensor([len(x)]))[0], proteins


def read_tree_of_life(folder: Path) -> Corpus:
    table = read_table(folder / SPECIES_FILE)
    species = table[find_column(table, "Species_ID", SPECIES_FILE)].str.strip()
    files = {file.stem: file for file in (folder / NETWORKS).glob("*.txt")}
    rows = np.flatnonzero(species.isin(files))
    if not len(rows):
        raise InputError(f"{folder / NETWORKS} has no networks. Unpack the interactomes archive there.")
    parts, names = zip(*(_network(files[species.iloc[row]], folder / FEATURES) for row in rows), strict=True)
    if len({part.x.size(1) for part in parts}) > 1:
        raise InputError(f"The files in {folder / FEATURES} differ in their number of features.")
    graphs = Graphs.concatenate(parts)
    return Corpus(
        "tree_of_life",
        graphs.with_(rows=torch.from_numpy(rows), origin=torch.arange(len(graphs.x))),
        table,
        problems=dict.fromkeys(np.flatnonzero(~species.isin(files)).tolist(), "no network file"),
        node_names=np.concatenate(names),
        targets=["Evolution"],
        task="regression",
    )
