"""The Python face of every explainer: PyG graphs in, PyG `Explanation` objects out."""

from typing import Any

import torch
from torch import Tensor
from torch_geometric.explain import Explanation
from torch_geometric.explain.algorithm import ExplainerAlgorithm
from torch_geometric.explain.config import ExplanationType, MaskType

from rage_lightning.data.batches import chunks
from rage_lightning.data.graphs import Graphs
from rage_lightning.data.readers.pyg import PyGGraphs, as_list, edges_of, pack
from rage_lightning.errors import InputError
from rage_lightning.training.method import Method, evaluating


def per_given_edge(values: Tensor, place: Tensor, loop_value: float = 0) -> Tensor:
    """Values of the packed edges, for the edges as the user listed them."""
    return torch.cat([values, values.new_full((1,), loop_value)])[place]


def pack_batch(
    x: Tensor, edge_index: Tensor, batch: Tensor | None, edge_attr: Tensor | None
) -> tuple[Graphs, Tensor]:
    """`Graphs.from_edges` for the tensors that PyG hands to a model."""
    counts = edge_index.new_tensor([len(x)]) if batch is None else torch.bincount(batch)
    if edge_attr is not None:
        edge_attr = edge_attr.reshape(len(edge_attr), -1).to(x.dtype) if len(edge_attr) else None
    return Graphs.from_edges(x, edge_index, counts, edge_attr)


class Explaining(Method):
    def require_trained(self) -> None:
        if not self.is_built:
            raise InputError(
                f"This {type(self).__name__} is untrained. Fit it, or open a checkpoint with load()."
            )

    @torch.no_grad()
    def explain(self, graphs: PyGGraphs) -> list[Explanation]:
        """One explanation per graph, computed in batches.

        Each has `edge_mask` (one influence per column of the graph's own `edge_index`; 0 for a
        self-loop), `node_mask` (nodes, 1), `prediction` as `forward` gives it, and `target`, the
        predicted class or value.
        """
        self.require_trained()
        given = as_list(graphs)
        if not given:
            return []
        packed, place = pack(given)
        packed = self.schema.featuriser(packed)
        pieces = chunks(torch.arange(len(given)), packed.node_counts + packed.edge_counts)
        answers = []
        with evaluating(self):
            for index in pieces:
                found = self.infer(packed.take(index).to(self.device))
                step = found.node_influence[:0] if found.step is None else found.step
                answers.append(
                    [t.cpu() for t in (found.out, found.influence, found.node_influence, step)]
                )
        out, influence, node_influence, step = (
            torch.cat(parts) for parts in zip(*answers, strict=True)
        )
        edge_counts, node_counts = (
            [edges_of(graph).size(1) for graph in given],
            packed.node_counts.tolist(),
        )
        columns = {
            "edge_mask": per_given_edge(influence, place).split(edge_counts),
            "node_mask": node_influence[:, None].split(node_counts),
            "prediction": self.as_output(out).split(1),
            "target": self.as_target(out).split(1),
        }
        if len(step):
            columns["step"] = step.split(node_counts)
        return [
            Explanation(
                x=g.x,
                edge_index=edges_of(g),
                edge_attr=g.edge_attr,
                **{k: v[i] for k, v in columns.items()},
            )
            for i, g in enumerate(given)
        ]

    def as_output(self, out: Tensor) -> Tensor:
        """(G, classes) logits, or (G, targets) values. Several class targets stay (G, targets, classes)."""
        return out.squeeze(1 if self.schema.labels.classes else 2)

    def as_target(self, out: Tensor) -> Tensor:
        output = self.as_output(out)
        return output.argmax(-1) if self.schema.labels.classes else output

    def algorithm(self) -> ExplainerAlgorithm:
        """This trained method as the `algorithm` of a `torch_geometric.explain.Explainer`."""
        self.require_trained()
        return _Algorithm(self)

    def explain_call(
        self, x: Tensor, edge_index: Tensor, index: Any, **inputs: Any
    ) -> tuple[Tensor, Tensor]:
        """The edge and node masks for one call of PyG's Explainer."""
        graphs, place = pack_batch(x, edge_index, inputs.get("batch"), inputs.get("edge_attr"))
        with torch.no_grad(), evaluating(self):
            found = self.infer(self.schema.featuriser(graphs))
        return per_given_edge(found.influence, place), found.node_influence


class _Algorithm(ExplainerAlgorithm):
    def __init__(self, method: Explaining) -> None:
        super().__init__()
        self.masks = method.explain_call

    def forward(
        self, model: Any, x: Any, edge_index: Any, *, target: Any, index: Any = None, **inputs: Any
    ) -> Explanation:
        edge_mask, node_mask = self.masks(x, edge_index, index, **inputs)
        config = self.explainer_config
        return Explanation(
            edge_mask=edge_mask if config.edge_mask_type else None,
            node_mask=node_mask[:, None] if config.node_mask_type else None,
        )

    def supports(self) -> bool:
        config = self.explainer_config
        return config.explanation_type == ExplanationType.model and config.node_mask_type in (
            None,
            MaskType.object,
        )
