"""What every reader and generator returns: graphs, and the table of rows that they came from."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
import torch
from rdkit import Chem

from rage_lightning.data import chemistry
from rage_lightning.data.graphs import Graphs

Task = Literal["classification", "regression"]
Kind = Literal["network", "molecule", "image"]


@dataclass
class Reading:
    """What a reader must know besides the path."""

    # Names of features and their categories. A reader follows those it finds, and adds the rest.
    vocabulary: dict[str, list[str]] = field(default_factory=dict)
    reserved: list[str] = field(default_factory=list)  # label and split columns: never features
    on_nodes: bool = False
    smiles_column: str | None = None
    truth_smarts: str | None = None
    surroundings: bool = False  # whether pixels get features besides their grey value
    remarks: list[str] = field(default_factory=list)


@dataclass
class Corpus:
    name: str
    graphs: Graphs  # without labels; `graphs.rows` are positions in `table`
    table: pd.DataFrame  # one row per input row, indexed by its line in the file
    kind: Kind = "network"
    problems: dict[int, str] = field(default_factory=dict)  # why a row has no graph
    node_names: np.ndarray | None = None  # by `graphs.origin`
    elements: np.ndarray | None = None  # of molecules, by `graphs.origin`
    structures: list[str] | None = None  # by row, the SMILES or mol block
    # What the layout itself says. The user's options come first.
    targets: list[str] | None = None
    task: Task | None = None
    positive_label: str | None = None
    split_column: str | None = None
    explained: list[int] | None = None  # the nodes to explain
    vocabulary: dict[str, list[str]] = field(default_factory=dict)
    warnings: dict[int, str] = field(default_factory=dict)  # rows that are used, with a caveat
    remarks: list[str] = field(default_factory=list)  # on the whole file

    def molecule(self, position: int) -> Chem.Mol:
        """The graph at this position, with its atoms in the order of its nodes."""
        if self.structures is not None:
            return chemistry.parse_molecule(self.structures[self.graphs.rows[position]])
        one = self.graphs.take(torch.tensor([position]))
        orders = one.pair_attr.argmax(1) + 1 if one.pair_attr.numel() else one.truth.long() * 0 + 1
        elements = np.asarray(self.elements)[one.origin.numpy()].tolist()
        return chemistry.assemble(elements, one.pairs, orders.tolist())

    def depiction(self, position: int) -> dict[str, Any]:
        """What a picture needs if the graph at this position is more than a network."""
        if self.kind == "image":
            width = int(self.table["width"].iloc[position])
            return {"pixels": self.graphs.take(torch.tensor([position])).x[:, 0].view(-1, width)}
        return {"molecule": self.molecule(position)} if self.kind == "molecule" else {}

    def names_of(self, graphs: Graphs) -> np.ndarray:
        """The user's name for each node of some of these graphs, or else its number."""
        if self.node_names is not None:
            return self.node_names[graphs.origin.numpy()]
        if graphs.centre is not None:
            return graphs.origin.numpy()
        return graphs.local_node.numpy()


class Piece(NamedTuple):
    """Consecutive rows of a file. Each process reads only the pieces that fall to it."""

    rows: int
    read: Callable[[], Corpus]


def numbered_table(**columns: object) -> pd.DataFrame:
    """A table for a source without a header line, whose first row is line 1."""
    table = pd.DataFrame(columns)
    return table.set_axis(table.index + 1)


def labelled(name: str, graphs: Graphs, labels: object, **details: object) -> Corpus:
    """A corpus with one column of labels. Of two numbered classes the larger is positive."""
    table = numbered_table(label=labels)
    settings = {"task": "classification", "positive_label": str(table["label"].max()), **details}
    return Corpus(name, graphs, table, targets=["label"], **settings)  # type: ignore[arg-type]
