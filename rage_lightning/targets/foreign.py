"""A user's own PyG model as a target. We work on a copy, so theirs is never changed."""

import copy
import inspect
import pickle
import pkgutil
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal

import torch
from torch import Tensor, nn
from torch_geometric.explain.algorithm.utils import clear_masks, set_masks
from torch_geometric.nn import MessagePassing

from rage_lightning.data.graphs import Graphs
from rage_lightning.errors import InputError, listing
from rage_lightning.targets.base import Seen, Target

Output = Literal["auto", "logits", "log_probs", "probs", "value"]
USUAL_HOPS = 3
SMALLEST_PROBABILITY = 1e-12


def instantiate(class_path: str, arguments: dict[str, Any], weights: str | None) -> nn.Module:
    """The user's class with the weights of a state dict, which is read without running code."""
    if weights is None:
        raise InputError("A --model.target class needs its trained state dict: --model.target_weights.")
    try:
        model = pkgutil.resolve_name(class_path)(**arguments)
    except (ImportError, AttributeError, ValueError, TypeError) as error:
        raise InputError(
            f"--model.target: cannot build {class_path} ({error}). Give a .ckpt file, or the path of an "
            "importable class with its --model.target_args."
        ) from error
    try:
        state = torch.load(weights, map_location="cpu", weights_only=True)
        model.load_state_dict(state.get("state_dict", state))
    except (OSError, EOFError, pickle.UnpicklingError, RuntimeError, AttributeError) as error:
        raise InputError(
            f"--model.target_weights: {weights} is not a state dict for {class_path} "
            f"({str(error).strip().splitlines()[0]}). Save it with torch.save(model.state_dict(), ...)."
        ) from error
    return model


@dataclass
class Habits:
    """How a model answers. Found once, and then kept in the checkpoint."""

    output: Output = "auto"
    layers: list[str] = field(default_factory=list)  # whose outputs are the node embeddings
    one_by_one: bool = False  # whether its answer depends on the rest of a batch


def as_given(graphs: Graphs) -> tuple[Tensor, Tensor]:
    """The directed edges as the user listed them, and each one's pair, which is E for a self-loop."""
    edges = len(graphs.truth)
    edge_index, pair = graphs.edge_index, torch.arange(edges, device=graphs.x.device).repeat(2)
    if graphs.ways is None or graphs.loops is None or ((graphs.ways == 1).all() and not graphs.loops.any()):
        return edge_index, pair
    listed = torch.repeat_interleave(graphs.ways.T.flatten().long())
    loops = torch.repeat_interleave(graphs.loops.long())
    return torch.cat([edge_index[:, listed], loops.expand(2, -1)], 1), torch.cat(
        [pair[listed], torch.full_like(loops, edges)]
    )


class ForeignTarget(Target):
    """The model is kept out of the state dict: a checkpoint never holds a user's class."""

    def __init__(self, model: nn.Module, on_nodes: bool, habits: Habits) -> None:
        super().__init__()
        self.on_nodes, self.habits = on_nodes, habits
        self.held = [copy.deepcopy(model).cpu().float().eval().requires_grad_(False)]
        self.accepted = set(inspect.signature(model.forward).parameters)
        self.device = torch.device("cpu")
        for module in self.held[0].modules():
            if getattr(module, "cached", False):  # it would go on using the first graph's edges
                cleared = {name: None for name in vars(module) if name.startswith("_cached")}
                vars(module).update(cleared, cached=False)

    def _call(self, graphs: Graphs, weight: Tensor | None) -> Tensor:
        model, (edge_index, pair), inputs = self.held[0], as_given(graphs), {}
        if self.device != graphs.x.device:
            self.device = graphs.x.device
            model.to(self.device)
        if "batch" in self.accepted and not self.on_nodes:
            inputs["batch"] = graphs.batch
        if "edge_attr" in self.accepted and graphs.pair_attr.size(1):
            inputs["edge_attr"] = nn.functional.pad(graphs.pair_attr, (0, 0, 0, 1))[pair]
        if weight is not None:
            weight = nn.functional.pad(weight, (0, 1), value=1.0)[pair]
            if "edge_weight" in self.accepted:
                inputs["edge_weight"] = weight
            else:
                set_masks(model, weight, edge_index, apply_sigmoid=False)
        try:
            out = model(graphs.x, edge_index, **inputs)
        finally:
            if weight is not None:
                clear_masks(model)
        rows = len(graphs.x) if self.on_nodes else len(graphs)
        out = out[None] if out.dim() < 2 and rows == 1 else out
        if len(out) != rows:
            raise RuntimeError(f"it returned {len(out)} rows, not {rows}")
        return out.reshape(rows, -1)

    def _watched(
        self, graphs: Graphs, weight: Tensor | None, layers: list[str]
    ) -> tuple[Tensor, list[tuple[str, Any]]]:
        """The raw output, and the output of each call of the named layers."""
        calls = []

        def note(name: str, _module: nn.Module, _inputs: Any, out: Any) -> None:
            calls.append((name, out.clone() if isinstance(out, Tensor) else out))  # ReLU may be in place

        hooks = [
            self.held[0].get_submodule(name).register_forward_hook(partial(note, name)) for name in layers
        ]
        try:
            return self._call(graphs, weight), calls
        finally:
            for hook in hooks:
                hook.remove()

    def observe(self, graphs: Graphs, weight: Tensor | None = None, embed: bool = True) -> Seen:
        if self.habits.one_by_one and len(graphs) > 1:
            singles = torch.arange(len(graphs), device=graphs.x.device).split(1)
            parts = [
                self.observe(
                    graphs.take(one), None if weight is None else weight[graphs.edges_of(one)], embed
                )
                for one in singles
            ]
            return Seen(*map(torch.cat, zip(*parts, strict=True)))
        out, calls = self._watched(graphs, weight, self.habits.layers if embed else [])
        embedding = torch.cat([h.flatten(1) for _, h in calls], 1) if calls else graphs.x
        return Seen(self._standard(out), embedding)

    def _standard(self, out: Tensor) -> Tensor:
        """As (rows, targets, width). Log-probabilities are logits already."""
        if self.habits.output == "value":
            return out[..., None]
        if self.habits.output == "probs":
            out = torch.cat([1 - out, out], 1) if out.size(1) == 1 else out
            out = out.clamp(min=SMALLEST_PROBABILITY).log()
        elif out.size(1) == 1:
            out = torch.cat([torch.zeros_like(out), out], 1)
        return out[:, None]

    @torch.no_grad()
    def examine(self, sample: Graphs, layer: str | None, is_regression: bool | None) -> int:
        """Fill in `habits` from a few graphs, and return how many hops the model looks."""
        model, habits = self.held[0], self.habits
        modules = dict(model.named_modules())
        if layer is not None and layer not in modules:
            raise InputError(
                f"--model.embedding_layer: the target has no {layer!r}, "
                f"only {listing(filter(None, modules), 30)}."
            )
        passing = [name for name, module in modules.items() if isinstance(module, MessagePassing)]
        singles = [sample.take(one) for one in torch.arange(len(sample)).split(1)]
        try:
            answers = [
                self._watched(one, None, list(dict.fromkeys([*passing, *filter(None, [layer])])))
                for one in singles
            ]
        except (RuntimeError, TypeError, AttributeError, IndexError) as error:
            raise InputError(
                f"The target cannot be run on this data ({error}). It must take (x, edge_index"
                f"{'' if self.on_nodes else ', batch'}) with {sample.x.size(1)} features, "
                f"and return a row for each {'node' if self.on_nodes else 'graph'}."
            ) from error
        out, calls = torch.cat([out for out, _ in answers]), answers[0][1]
        per_node = [name for name, h in calls if isinstance(h, Tensor) and len(h) == len(singles[0].x)]
        if layer is not None and layer not in per_node:
            raise InputError(f"--model.embedding_layer: {layer!r} does not return a row for each node.")
        habits.layers = [layer] if layer else list(dict.fromkeys(per_node))
        try:
            habits.one_by_one = not torch.allclose(self._call(sample, None), out, 1e-3, 1e-4)
        except RuntimeError:
            habits.one_by_one = True
        if habits.output == "auto":
            habits.output = _output_kind(out, is_regression)
        hops = sum(getattr(modules[name], "K", 1) for name, _ in calls if name in passing)
        return hops or USUAL_HOPS


def _output_kind(out: Tensor, is_regression: bool | None) -> Output:
    if is_regression:
        return "value"
    in_unit_range = bool(((out >= 0) & (out <= 1)).all())
    if out.size(1) > 1:
        return "probs" if in_unit_range and (out.sum(1) - 1).abs().max() < 1e-3 else "logits"
    if is_regression is None:
        raise InputError(
            "The target has one output and the data has no labels, so it could be a value or a class "
            "score. Set --model.target_output to value, logits or probs."
        )
    return "probs" if in_unit_range else "logits"
