"""What every reader and generator returns: graphs, and the table of rows that they came from."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import pandas as pd

from rage_lightning.data.graphs import Graphs

Task = Literal["classification", "regression"]
Kind = Literal["network", "molecule", "image"]


@dataclass
class Corpus:
    name: str
    graphs: Graphs  # without labels; `graphs.rows` are positions in `table`
    table: pd.DataFrame  # one row per input row, indexed by its line in the file
    kind: Kind = "network"
    problems: dict[int, str] = field(default_factory=dict)  # why a row has no graph
    node_names: np.ndarray | None = None  # by `graphs.origin`
    # What the layout itself says. The user's options come first.
    targets: list[str] | None = None
    task: Task | None = None
    positive_label: str | None = None
    split_column: str | None = None
    # Names of the node and edge features, where a new file must be lined up with them.
    vocabulary: dict[str, list[str]] = field(default_factory=dict)
    identity: np.ndarray | None = None  # per graph, equal for the same molecule
    warnings: dict[int, str] = field(default_factory=dict)  # rows that are used, with a caveat


def numbered_table(**columns: object) -> pd.DataFrame:
    """A table for a source without a header line, whose first row is line 1."""
    table = pd.DataFrame(columns)
    return table.set_axis(table.index + 1)


def labelled(name: str, graphs: Graphs, labels: object, **details: object) -> Corpus:
    """A corpus with one column of labels. Of two numbered classes the larger is positive."""
    table = numbered_table(label=labels)
    settings = {"task": "classification", "positive_label": str(table["label"].max()), **details}
    return Corpus(name, graphs, table, targets=["label"], **settings)  # type: ignore[arg-type]
