"""The Python face of every explainer: PyG graphs in, PyG `Explanation` objects out."""

from collections.abc import Iterable, Iterator
from typing import Any

import torch
from torch import Tensor
from torch_geometric.data import Data
from torch_geometric.explain import Explanation
from torch_geometric.explain.algorithm import ExplainerAlgorithm
from torch_geometric.explain.config import ExplanationType, MaskType
from torch_geometric.utils import cumsum, scatter

from rage_lightning.data.balls import Balls
from rage_lightning.data.batches import Instances, chunks
from rage_lightning.data.corpus import Corpus
from rage_lightning.data.graphs import Graphs, ranges
from rage_lightning.data.readers.molecules import read_smiles
from rage_lightning.data.readers.pyg import PyGGraphs, as_list, edges_of, pack
from rage_lightning.errors import InputError
from rage_lightning.garbage import without_full_collections
from rage_lightning.nn.networks import PyGPort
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
    return Graphs.from_edges(x, edge_index, counts, edge_attr, as_given=True)


class Explaining(Method):
    explains = True

    def __post_init__(self) -> None:
        super().__post_init__()
        self.port = PyGPort()

    def require_trained(self) -> None:
        if not self.is_built:
            raise InputError(
                f"This {type(self).__name__} is untrained. Fit it, or open a checkpoint with load()."
            )

    @torch.no_grad()
    def _answers(self, instances: Instances, index: Tensor) -> Iterator[tuple[Graphs, dict[str, Any]]]:
        """Each batch, and the fields of its explanations, split by instance."""
        with evaluating(self):
            for piece in chunks(index, instances.sizes(index)):
                graphs = instances.take(piece)
                found = self.infer(graphs.to(self.device))
                nodes, out = graphs.node_counts.tolist(), found.out.cpu()
                fields = {
                    "edge_mask": found.influence.cpu().split(graphs.edge_counts.tolist()),
                    "node_mask": found.node_influence.cpu()[:, None].split(nodes),
                    "prediction": self.as_output(out).split(1),
                    "target": self.as_target(out).split(1),
                }
                if found.step is not None:
                    fields["step"] = found.step.cpu().split(nodes)
                yield graphs, fields

    @without_full_collections()
    def explain(self, graphs: PyGGraphs | str | Iterable[str]) -> list[Explanation]:
        """One explanation for each PyG graph or SMILES, computed in batches.

        Each has `edge_mask` (one influence per column of the graph's own `edge_index`; 0 for a
        self-loop), `node_mask` (nodes, 1), `prediction` as `forward` gives it, and `target`, the
        predicted class or value.
        """
        self.require_trained()
        given = as_list(graphs)
        if not given:
            return []
        if isinstance(given[0], str):
            corpus = read_smiles(given)
            packed = self.schema.featuriser(corpus.graphs)
            return self.explain_rows(corpus, packed, torch.arange(len(given)))
        packed, place = pack(given)
        batches = [own for _, own in self._answers(self.schema.featuriser(packed), torch.arange(len(given)))]
        fields = {name: [value for own in batches for value in own[name]] for name in batches[0]}
        influence = per_given_edge(torch.cat(fields["edge_mask"]), place)
        edges = [edges_of(graph) for graph in given]
        fields["edge_mask"] = list(influence.split([own.size(1) for own in edges]))
        explanations = [
            Explanation(graph.x, own, graph.get("edge_attr"), **{k: v[i] for k, v in fields.items()})
            for i, (graph, own) in enumerate(zip(given, edges, strict=True))
        ]
        return [e if own.is_cpu else e.to(own.device) for e, own in zip(explanations, edges, strict=True)]

    def explain_nodes(self, given: Data, balls: Balls, place: Tensor) -> list[Explanation]:
        """For nodes of a PyG graph, whose edge i is the packed pair `place[i]`."""
        explanations, edge_index = [], edges_of(given).cpu()
        columns, starts = (
            place.argsort(stable=True),
            cumsum(place.bincount(minlength=len(balls.graph.truth))),
        )
        for graphs, fields in self._answers(balls, balls.explained):
            pairs = balls.pair_numbers(graphs).split(graphs.edge_counts.tolist())
            for i, nodes in enumerate(graphs.origin.split(graphs.node_counts.tolist())):
                own = {name: values[i] for name, values in fields.items()}
                listed = starts[pairs[i] + 1] - starts[pairs[i]]
                edge_id = columns[ranges(starts[pairs[i]], listed)]
                own |= {
                    "x": None if given.x is None else given.x[nodes].cpu(),
                    "edge_index": torch.searchsorted(nodes, edge_index[:, edge_id]),
                    "edge_mask": own["edge_mask"].repeat_interleave(listed),
                    "centre": int(graphs.local_node[graphs.centres[i]]),
                }
                explanations.append(Explanation(**own, node_id=nodes, edge_id=edge_id, num_nodes=len(nodes)))
        return explanations

    @without_full_collections()
    def explain_rows(self, corpus: Corpus, instances: Instances, index: Tensor) -> list[Explanation]:
        """Explanations of featurised instances, with their `row` and all that `draw` can use."""
        explanations, positions = [], iter(index.tolist())
        for graphs, fields in self._answers(instances, index):
            names, starts = corpus.names_of(graphs), graphs.node_ptr.tolist()
            for i, pairs in enumerate(graphs.pairs.split(graphs.edge_counts.tolist(), 1)):
                own: dict[str, Any] = {name: values[i] for name, values in fields.items()}
                nodes, pairs = slice(*starts[i : i + 2]), pairs - starts[i]
                own |= {"edge_mask": own["edge_mask"].repeat(2), "row": int(graphs.rows[i])}
                own |= {"x": graphs.x[nodes], "edge_index": torch.cat([pairs, pairs.flip(0)], 1)}
                if graphs.centre is not None:
                    own["centre"] = int(graphs.centre[i])
                if graphs.centre is not None or corpus.node_names is not None:
                    own["node_names"] = names[nodes].tolist()
                explanations.append(Explanation(**own, **corpus.depiction(next(positions))))
        return explanations

    def masked_input(
        self,
        x: Tensor,
        edge_index: Tensor,
        batch: Tensor | None,
        edge_attr: Tensor | None,
        edge_weight: Tensor | None,
    ) -> tuple[Graphs, Tensor]:
        """PyG's tensors as featurised graphs, and each pair's mean of the weight times PyG's edge mask."""
        graphs, place = pack_batch(x, edge_index, batch, edge_attr)
        mask = self.port.masked(x.new_ones(len(place)) if edge_weight is None else edge_weight)
        mask = scatter(mask, place, dim_size=len(graphs.truth) + 1, reduce="mean")[:-1]
        return self.schema.featuriser(graphs), mask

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

    def explain_call(self, x: Tensor, edge_index: Tensor, index: Any, **inputs: Any) -> tuple[Tensor, Tensor]:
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
