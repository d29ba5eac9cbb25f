"""The tables that `predict` writes."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from rage_lightning.data.batches import Instances, chunks
from rage_lightning.data.corpus import Corpus
from rage_lightning.data.graphs import Graphs
from rage_lightning.data.labels import Labels
from rage_lightning.evaluation.effects import effects

if TYPE_CHECKING:
    from rage_lightning.training.method import Method

Columns = dict[str, Any]
# What a spreadsheet would run: these openings, unless the cell is one character or a number.
FORMULA = r"\s*[=+\-@].|[\t\r]"
NUMBER = r"\s*[+-]?[\d.,]+(?:[eE][+-]?\d+)?\s*"


def _as_text(cells: Any) -> Any:
    runs = cells.str.match(FORMULA)
    return cells.where(~(runs & ~cells.str.fullmatch(NUMBER)), "'" + cells) if runs.any() else cells


def to_csv(table: pd.DataFrame, header: bool = True) -> str:
    """A cell that a spreadsheet would take for a formula gets an apostrophe in front."""
    texts = table.select_dtypes(["str", "object"], exclude="number")
    safe = table.assign(**{name: _as_text(texts[name].fillna("").astype(str)) for name in texts})
    safe.columns = _as_text(table.columns.to_series())
    return safe.to_csv(index=False, header=header, lineterminator="\n")


def _per_target(name: str, values: Any, labels: Labels) -> Columns:
    suffixes = [f"_{target}" for target in labels.targets] if len(labels.targets) > 1 else [""]
    return {name + suffix: column for suffix, column in zip(suffixes, values, strict=True)}


def prediction_columns(out: Tensor, labels: Labels) -> Columns:
    values = labels.reported(out, out).T.numpy()
    if not labels.classes:
        return _per_target("prediction", values, labels)
    chosen = out.argmax(-1).T.numpy()
    names = [np.array(classes)[c] for classes, c in zip(labels.classes, chosen, strict=True)]
    return _per_target("prediction", names, labels) | _per_target("probability", values, labels)


def _unseen_elements(corpus: Corpus, seen: list[str]) -> dict[int, str]:
    graphs, found = corpus.graphs, dict[int, set[str]]()
    if corpus.elements is not None and seen:
        elements = corpus.elements[graphs.origin.numpy()]
        new = ~np.isin(elements, seen)
        for row, element in zip(graphs.rows[graphs.batch].numpy()[new].tolist(), elements[new], strict=True):
            found.setdefault(row, set()).add(element)
    return {row: f"not seen in training: {' '.join(sorted(own))}" for row, own in found.items()}


def _explanation_columns(
    method: "Method", corpus: Corpus, graphs: Graphs, effect: bool
) -> tuple[Tensor, Columns, Columns]:
    """A batch's outputs, and its part of the edge and node tables."""
    labels, there, names = method.schema.labels, graphs.to(method.device), corpus.names_of(graphs)
    found = method.infer(there)
    edges: Columns = {"row": graphs.rows[graphs.edge_graph]}
    nodes: Columns = {"row": graphs.rows[graphs.batch]}
    if graphs.centre is not None:
        explained = names[graphs.centres.numpy()]
        edges["node"] = explained[graphs.edge_graph.numpy()]
        nodes["explained_node"] = explained[graphs.batch.numpy()]
    source, target = names[graphs.pairs.numpy()]
    edges |= {"source": source, "target": target, "influence": found.influence}
    nodes["node"] = names
    if corpus.elements is not None:
        nodes["element"] = corpus.elements[graphs.origin.numpy()]
    nodes["influence"] = found.node_influence
    if found.step is not None:
        ends = found.step[there.pairs]
        for table, step in ((edges, ends.amax(0).masked_fill((ends < 0).any(0), -1)), (nodes, found.step)):
            table["step"] = pd.Series(step.cpu().numpy(), dtype="Int64").replace(-1, pd.NA).array
    if effect:
        both = effects(method.predict_keeping, labels.reported, there, found.influence)
        for table, values in zip((edges, nodes), both, strict=True):
            table |= _per_target("effect", values.T, labels)
    return found.out.cpu(), edges, nodes


def _frame(columns: Columns) -> pd.DataFrame:
    return pd.DataFrame({k: v.cpu().numpy() if isinstance(v, Tensor) else v for k, v in columns.items()})


def output_tables(
    method: "Method", corpus: Corpus, instances: Instances, first_row: int, effect: bool
) -> list[pd.DataFrame]:
    """Predictions, edges and nodes for a piece of a file that starts at `first_row`."""
    labels, index = method.schema.labels, instances.explained
    outs, rows, edges, nodes = [], [], [], []
    for piece in chunks(index, instances.sizes(index)) or [index]:
        graphs = instances.take(piece)
        out, own_edges, own_nodes = _explanation_columns(method, corpus, graphs, effect)
        outs.append(out)
        rows.append(graphs.rows)
        edges.append(_frame(own_edges))
        nodes.append(_frame(own_nodes))
    every = pd.RangeIndex(len(corpus.table))
    results = pd.DataFrame(prediction_columns(torch.cat(outs), labels), torch.cat(rows).numpy())
    results = results.reindex(every)
    results.insert(0, "row", every)
    results["error"] = pd.Series(corpus.problems, every, dtype=str).fillna("")
    results.loc[~every.isin(torch.cat(rows).numpy()) & (results["error"] == ""), "error"] = (
        "not among the instances"
    )
    if corpus.kind == "molecule":
        unseen = _unseen_elements(corpus, method.schema.elements)
        results["warning"] = pd.Series(unseen, every, dtype=str).fillna("")
    own = corpus.table.set_axis(every)
    for name in own.columns.intersection(results.columns):
        other = f"input_{name}"
        while other in own:
            other = f"input_{other}"
        own = own.rename(columns={name: other})
    tables = [pd.concat([own, results], axis=1), pd.concat(edges), pd.concat(nodes)]
    return [table.assign(row=table["row"] + first_row) for table in tables]
