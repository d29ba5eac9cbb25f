"""The base of explainers of a frozen model: finding or training that model, and choosing instances."""

import os
from abc import abstractmethod
from dataclasses import asdict, dataclass
from math import inf
from typing import Any

import torch
from torch import Tensor, nn
from torch_geometric.explain import Explanation

from rage_lightning import loading
from rage_lightning.data.balls import Balls, node_numbers
from rage_lightning.data.base import DataModule
from rage_lightning.data.batches import Instances
from rage_lightning.data.graphs import Graphs
from rage_lightning.data.readers.pyg import as_list, pack
from rage_lightning.data.schema import Given, Schema, fingerprint
from rage_lightning.data.splits import explainer_split
from rage_lightning.errors import InputError
from rage_lightning.evaluation.scores import Scores
from rage_lightning.nn.backbones import BuiltIn
from rage_lightning.nn.objective import Objective
from rage_lightning.settings import check_ranges
from rage_lightning.targets import foreign
from rage_lightning.targets.base import Seen, Target
from rage_lightning.targets.foreign import ForeignTarget, Habits, Output
from rage_lightning.targets.own import CheckpointTarget, TrainedTarget
from rage_lightning.targets.probing import probe
from rage_lightning.training.checkpoints import own_entry, read_checkpoint
from rage_lightning.training.explaining import Explaining, pack_batch, per_given_edge
from rage_lightning.training.schedule import Phase

TARGET = "target"
TARGET_PATIENCE = 15
TARGET_LR = 3e-3


@dataclass(eq=False, repr=False, kw_only=True)
class PostHoc(Explaining):
    """An explainer of a frozen model.

    Args:
        target: Your PyG model, the path of its class, or one of our .ckpt files. None trains a GNN first.
        target_args: The arguments of that class.
        target_weights: A file with its state dict.
        target_output: What your model returns. `auto` looks at its outputs and at the labels.
        hops: How far the target looks. Default: its number of message-passing steps.
        embedding_layer: The submodule whose output embeds the nodes. Default: all message-passing layers.
        target_backbone: Of the GNN that is trained when no target is given.
        target_channels: Its width.
        target_epochs: Its longest training.
        train_share: The share of instances to learn from, with the rest for testing; 1 tests on those
            same instances. Default: 1 on node tasks, and the data's own split on graph tasks.
    """

    target: str | nn.Module | None = None
    target_args: dict[str, Any] | None = None
    target_weights: str | None = None
    target_output: Output = "auto"
    hops: int | None = None
    embedding_layer: str | None = None
    target_backbone: BuiltIn = "gcn"
    target_channels: int = 32
    target_epochs: int = 60
    train_share: float | None = None

    def __setattr__(self, name: str, value: Any) -> None:
        """The user's model must not become a submodule, which Lightning would move and set to train."""
        (object.__setattr__ if name == "target" else Explaining.__setattr__)(self, name, value)

    def __post_init__(self) -> None:
        super().__post_init__()
        if isinstance(self.target, os.PathLike):
            self.target = os.fspath(self.target)
        self._survey: tuple[Balls, Seen] | None = None
        ranges = {
            "hops": (1, 32),
            "target_channels": (1, 1024),
            "target_epochs": (1, inf),
            "train_share": (0.01, 1),
        }
        check_ranges("model", self.settings, **ranges)

    @property
    def _names_checkpoint(self) -> bool:
        return isinstance(self.target, str) and self.target.lower().endswith(".ckpt")

    def user_classes(self) -> dict[str, str]:
        if self.target is None or self._names_checkpoint:
            return {}
        kind = type(self.target)
        return {
            "target": self.target
            if isinstance(self.target, str)
            else f"{kind.__module__}.{kind.__qualname__}"
        }

    # The target

    def _user_model(self) -> nn.Module:
        if isinstance(self.target, str):
            return foreign.instantiate(self.target, self.target_args or {}, self.target_weights)
        if not isinstance(self.target, nn.Module):
            raise InputError("target must be a torch module, the path of its class, or a .ckpt file.")
        return self.target

    def schema_for(self, data: DataModule) -> Schema:
        if self.target is None:
            schema = data.fit_schema(auto_structure=False, hops=self.hops or 3)
        elif self._names_checkpoint:
            schema = self._schema_of_checkpoint(data)
        else:
            model = self._user_model()
            target = ForeignTarget(model, data.on_nodes, Habits(self.target_output))
            given, hops, width = probe(target, data, self.embedding_layer)
            schema = data.fit_schema(given, hops=self.hops or hops)
            schema.target = {"habits": asdict(target.habits), "width": width, "weights": _digest(model)}
        share = self.train_share or (1.0 if data.on_nodes else None)
        schema.explained = explainer_split(
            data.instances.explained, schema.split, share, data.settings["split_seed"]
        )
        return schema

    def _schema_of_checkpoint(self, data: DataModule) -> Schema:
        checkpoint = read_checkpoint(str(self.target))
        entry, method = own_entry(checkpoint), loading.model_from(checkpoint, {})
        theirs = method.schema
        if theirs.on_nodes != data.on_nodes:
            raise InputError(
                f"{self.target} predicts for {'nodes' if theirs.on_nodes else 'graphs'}, unlike this data."
            )
        schema = data.fit_schema(
            Given(theirs.labels, theirs.featuriser, theirs.vocabulary), hops=self.hops or theirs.hops or 3
        )
        if schema.fingerprint == theirs.fingerprint:
            schema.split = theirs.split
        sample = data.instances.take(data.instances.explained[:1])
        width = CheckpointTarget(method).observe(sample).embedding.size(1)
        blank = entry | {"schedule": {"seed": 0}}
        schema.target = {"entry": blank, "width": width, "weights": _digest(method)}
        self._loaded = [method]
        return schema

    def build(self) -> None:
        schema, known = self.schema, self.schema.target
        self.model: Target
        if "habits" in known and not self._names_checkpoint:
            model = self._user_model()
            if _digest(model) != known["weights"]:
                raise InputError(
                    "This target has other weights than the one that the explainer was trained on."
                )
            self.model = ForeignTarget(model, schema.on_nodes, Habits(**known["habits"]))
        elif "entry" in known:
            (method,) = vars(self).pop("_loaded", None) or [loading.blank_model(known["entry"], {})]
            self.model = CheckpointTarget(method)
        else:
            self.model = TrainedTarget(schema, self.target_backbone, self.target_channels, schema.hops)
        self.embedding_width: int = known.get("width", self.target_channels)

    def observe(self, graphs: Graphs, weight: Tensor) -> tuple[Tensor, Tensor]:
        return self.model.observe(graphs, weight)

    def _survey_of(self, balls: Balls) -> Seen:
        """The target's outputs and embeddings in the whole graph, for all nodes that a ball can hold."""
        if self._survey is None or self._survey[0] is not balls:
            near = balls.surroundings(2 * balls.hops + 1).to(self.device)  # the last hop gives degrees
            seen = self.model.observe(near)
            if len(near.x) < len(balls):
                seen = Seen(
                    *(t.new_zeros(len(balls), *t.shape[1:]).index_copy_(0, near.origin, t) for t in seen)
                )
            self._survey = balls, seen
        return self._survey[1]

    @torch.no_grad()
    def look_at(self, graphs: Graphs) -> Seen:
        """What is to be explained: the target's outputs (G, ...) and embeddings (N, D) on the full input."""
        if graphs.whole is None:
            return self.model.observe(graphs)
        out, embedding = self._survey_of(graphs.whole)
        return Seen(out.to(self.device)[graphs.rows], embedding.to(self.device)[graphs.node_number])

    def classify(self, graphs: Graphs) -> Tensor:
        return self.look_at(graphs).out

    def predict_keeping(self, graphs: Graphs, influence: Tensor, keep: Tensor) -> Tensor:
        return self.model(graphs.part(keep))

    def forward(
        self, x: Tensor, edge_index: Tensor, batch: Tensor | None = None, edge_attr: Tensor | None = None
    ) -> Tensor:
        """The target's logits or values, for features as the user has them. It obeys PyG's edge mask."""
        self.require_trained()
        graphs, mask = self.masked_input(x, edge_index, batch, edge_attr, None)
        return self.as_output(
            self.model.observe(graphs, mask if self.port.explain else None, embed=False).out
        )

    # Training

    @abstractmethod
    def explainer_plan(self, main_epochs: int) -> list[Phase]: ...

    @abstractmethod
    def learn_to_explain(self, graphs: Graphs) -> dict[str, Tensor]: ...

    def plan(self, main_epochs: int) -> list[Phase]:
        epochs = self.target_epochs if isinstance(self.model, TrainedTarget) else 0
        return [Phase(TARGET, epochs, TARGET_PATIENCE), *self.explainer_plan(main_epochs)]

    @property
    def explainer_parameters(self) -> list[nn.Parameter]:
        return [p for name, p in self.named_parameters() if not name.startswith("model.")]

    def optimizer_for(self, lr: float) -> torch.optim.Optimizer:
        groups: list[dict[str, Any]] = [
            {"params": self.model.parameters(), "lr": TARGET_LR},
            {"params": self.explainer_parameters},
        ]
        return torch.optim.Adam(groups, lr, fused=True)

    @property
    def trains_target(self) -> bool:
        return self._trainer is not None and self.trainer.state.fn == "fit" and self.phase.name == TARGET

    def start_phase(self, name: str) -> None:
        self._survey = None

    def _raw_outputs(self, graphs: Graphs) -> Tensor:
        assert isinstance(self.model, TrainedTarget)
        return self.model.raw(graphs).out

    def learn(self, graphs: Graphs) -> dict[str, Tensor]:
        self.model.train(self.trains_target)
        if not self.trains_target:
            return self.learn_to_explain(graphs)
        values = {}
        if len(graphs):
            labels = self.schema.labels
            objective = Objective.of(labels.scaled(graphs.y), labels.width)
            values["target_loss"] = objective.loss(self._raw_outputs(graphs))
        self.update(values.get("target_loss"), list(self.model.parameters()), list(self.model.buffers()))
        return values

    # Evaluation

    def judge(self, graphs: Graphs, with_ablations: bool) -> dict[str, Tensor]:
        if not self.trains_target:
            return super().judge(graphs, with_ablations)
        out, known = self._raw_outputs(graphs), ~graphs.y.isnan().all(1)
        results = {
            "out": self.schema.labels.unscaled(out),
            "y": graphs.y,
            "loss": self.loss_by_graph(graphs, out),
        }
        return {name: values[known] for name, values in results.items()}

    def prediction_scores(self, results: dict[str, Tensor], part: str) -> Scores:
        """On the target's own held-out labels, since it may have been trained on explained instances."""
        if self.trainer.state.fn == "fit":
            return super().prediction_scores(results, part) if self.trains_target else {}
        return self.held_out_scores(self.data, part)

    def classify_all(self, instances: Instances, index: Tensor) -> Tensor:
        if isinstance(instances, Balls):
            return self._survey_of(Balls(instances.graph, instances.hops, index)).out[index]
        return super().classify_all(instances, index)

    # Node tasks from Python

    def _balls(self, graph: Graphs, index: Any) -> Balls:
        if index is None:
            raise InputError("Say which nodes to explain: explain(data, index=[...]).")
        graph = self.schema.featuriser(graph.to("cpu"))
        return Balls(graph.with_(y=graph.x[:, :0]), self.schema.hops, node_numbers(index, len(graph.x)))

    def explain(self, graphs: Any, index: Any = None) -> list[Explanation]:
        """One explanation for each graph, or on a node task for each node in `index` of the one graph.

        A node's explanation covers its k-hop neighbourhood: `node_id` and `edge_id` say which nodes and
        which columns of the graph's `edge_index` these are, and `centre` is the node's own place.
        """
        self.require_trained()
        if not self.schema.on_nodes:
            return super().explain(graphs)
        (given,) = as_list(graphs)
        graph, place = pack([given])
        return self.explain_nodes(given, self._balls(graph, index), place)

    def explain_call(self, x: Tensor, edge_index: Tensor, index: Any, **inputs: Any) -> tuple[Tensor, Tensor]:
        """For several nodes at once, each edge gets its largest score."""
        if not self.schema.on_nodes:
            return super().explain_call(x, edge_index, index, **inputs)
        graph, place = pack_batch(x, edge_index, None, inputs.get("edge_attr"))
        balls = self._balls(graph, index)
        edges, nodes = torch.zeros(len(graph.truth)), torch.zeros(len(x))
        for taken, fields in self._answers(balls, balls.explained):
            edges.scatter_reduce_(0, balls.pair_numbers(taken), torch.cat(fields["edge_mask"]), "amax")
            nodes.scatter_reduce_(0, taken.origin, torch.cat(fields["node_mask"])[:, 0], "amax")
        return per_given_edge(edges.to(x), place), nodes.to(x)


def _digest(model: nn.Module) -> str:
    tensors = (value for value in model.state_dict().values() if isinstance(value, Tensor))
    return fingerprint(*(tensor.detach().cpu().float().flatten() for tensor in tensors))
