"""RAGE as a LightningModule: the main (bilevel) phase, then the predictor's refit."""

import copy
from dataclasses import dataclass
from math import inf

import torch
from torch import Tensor, nn
from torch.optim.swa_utils import get_ema_multi_avg_fn

from rage_lightning.data.graphs import Graphs
from rage_lightning.nn.backbones import BUILT_IN, Backbone, backbone_name
from rage_lightning.nn.gradient import LossGradient
from rage_lightning.nn.masks import concrete, divergence_from_share
from rage_lightning.nn.networks import GraphPredictor, Readout, node_influence
from rage_lightning.nn.objective import Objective
from rage_lightning.nn.unroll import InnerOptimizer, InnerState, unroll
from rage_lightning.rage.bilevel import support_loss
from rage_lightning.rage.influence import EdgeExplainer, Separation, with_decoys
from rage_lightning.rage.steadiness import unsteadiness
from rage_lightning.settings import check_ranges
from rage_lightning.training.explaining import Explaining
from rage_lightning.training.method import Inference
from rage_lightning.training.schedule import MAIN, Phase

REFIT = "refit"
OPENING_SHARE = 0.7


class Pair(nn.Module):
    """An explainer and the predictor that was trained on its influences."""

    def __init__(self, explainer: EdgeExplainer, predictor: GraphPredictor) -> None:
        super().__init__()
        self.explainer, self.predictor = explainer, predictor


def _floats(module: nn.Module) -> list[Tensor]:
    return [tensor for tensor in (*module.parameters(), *module.buffers()) if tensor.is_floating_point()]


@dataclass(eq=False, repr=False, kw_only=True)
class RAGE(Explaining):
    """A GNN and its edge explainer, trained together by bilevel optimization.

    Args:
        edge_share: The mean influence: roughly the share of edges that the predictor may use.
            Lower is more compact, higher is often more accurate. None leaves it to `l1`.
        backbone: The predictor's GNN: sum, gcn, gat, gin, or the path of your own class.
        explainer_backbone: The explainer's GNN, from the same choices.
        hidden_channels: The width of both GNNs.
        num_layers: The depth of both GNNs.
        readout: Max pooling, or max pooling beside the logarithm of the sum.
        gate: Weight each node in the readout by its most influential edge.
        dropout: On the pooled vector.
        noise: The scale of the logistic noise on the edge logits in the main phase.
        refit_noise: The same in the refit.
        decoys: The share of the train half that gets random masks in place of its influences.
        edge_dropout: The largest share of edges that is dropped at random once the classes are separated.
        tightening: The largest part by which `edge_share` then shrinks.
        share_penalty: The weight, relative to the prediction loss, of the KL term that keeps an edge
            near `edge_share` unless it matters.
        steadiness: The weight, relative to the prediction loss, of keeping the influences the same when
            random edges are added.
        l1: The weight of the mean influence in the outer loss.
        bilevel: False trains both networks on one loss, as RAGE-single does.
        inner_steps: T, the unrolled steps of the inner problem.
        truncation: Differentiate only the last so many inner steps; 0 is first order. None is exact.
        reinit_every: Restart the predictor after this many outer steps. None carries it on.
        inner_optimizer: For the unrolled steps.
        inner_lr: The learning rate of the unrolled steps.
        inner_l2: The weight decay of the predictor.
        lr: Adam's learning rate for the explainer and for the refit.
        outer_l2: The weight decay of the explainer.
        max_gradient_norm: Clip the outer gradient to this norm.
        averaging: The decay of the moving average of the weights, which is the model that is used.
        warmup_epochs: Over these the mean influence falls from 0.7 to `edge_share`.
        patience: End a phase after this many epochs without a lower validation loss.
        refit_epochs: Of training the predictor on the whole training set, with the explainer frozen.
    """

    default_epochs = 40

    edge_share: float | None = 0.35
    backbone: Backbone = "gcn"
    explainer_backbone: Backbone = "sum"
    hidden_channels: int = 64
    num_layers: int = 3
    readout: Readout = "max_sum"
    gate: bool = True
    dropout: float = 0.1
    noise: float = 1.0
    refit_noise: float = 0.1
    decoys: float = 0.5
    edge_dropout: float = 0.5
    tightening: float = 0.45
    share_penalty: float = 0.1
    steadiness: float = 0.5
    l1: float = 0.0
    bilevel: bool = True
    inner_steps: int = 1
    truncation: int | None = None
    reinit_every: int | None = None
    inner_optimizer: InnerOptimizer = "adam"
    inner_lr: float = 3e-3
    inner_l2: float = 0.0
    lr: float = 3e-3
    outer_l2: float = 0.0
    max_gradient_norm: float | None = None
    averaging: float = 0.98
    warmup_epochs: int = 5
    patience: int | None = 20
    refit_epochs: int = 30

    def __post_init__(self) -> None:
        super().__post_init__()
        positive, not_negative = (1, inf), (0, inf)
        check_ranges(
            "model",
            self.settings,
            edge_share=(0.01, 0.99),
            tightening=(0, 0.9),
            hidden_channels=(1, 1024),
            num_layers=(1, 32),
            **dict.fromkeys(["dropout", "decoys", "edge_dropout", "averaging"], (0, 1)),
            **dict.fromkeys(["inner_steps", "reinit_every", "patience"], positive),
            **dict.fromkeys(
                ["noise", "refit_noise", "share_penalty", "l1", "truncation", "warmup_epochs"], not_negative
            ),
            **dict.fromkeys(
                ["inner_lr", "inner_l2", "lr", "outer_l2", "refit_epochs", "steadiness"], not_negative
            ),
        )

    def user_classes(self) -> dict[str, str]:
        names = {
            option: backbone_name(getattr(self, option)) for option in ("backbone", "explainer_backbone")
        }
        return {option: name for option, name in names.items() if name not in BUILT_IN}

    def build(self) -> None:
        inputs, size = self.schema.featuriser.inputs, (self.hidden_channels, self.num_layers)
        self.learner = Pair(
            EdgeExplainer(inputs, self.explainer_backbone, *size),
            GraphPredictor(
                inputs, self.schema.outputs, self.backbone, *size, self.readout, self.gate, self.dropout
            ),
        )
        self.averaged = copy.deepcopy(self.learner)
        self.separation = Separation()
        self.inner_moments = nn.Buffer(torch.zeros(2, len(self.learner.predictor.stack.flatten())))

    @property
    def explainer(self) -> EdgeExplainer:
        return self.averaged.explainer

    @property
    def predictor(self) -> GraphPredictor:
        return self.averaged.predictor

    def plan(self, main_epochs: int) -> list[Phase]:
        settling = self.warmup_epochs if self.edge_share else 0
        return [
            Phase(MAIN, main_epochs, self.patience, settling),
            Phase(REFIT, self.refit_epochs, self.patience),
        ]

    def configure_optimizers(self) -> torch.optim.Optimizer:
        groups = [
            {"params": self.learner.explainer.parameters(), "weight_decay": self.outer_l2},
            {"params": self.learner.predictor.parameters(), "weight_decay": self.inner_l2},
        ]
        return torch.optim.Adam(groups, self.lr, fused=True)

    def start_phase(self, name: str) -> None:
        self.learner.load_state_dict(self.averaged.state_dict())

    def learn(self, graphs: Graphs) -> dict[str, Tensor]:
        graphs = graphs.with_(y=self.schema.labels.scaled(graphs.y))
        explainer, predictor = self.learner.explainer, self.learner.predictor
        is_bilevel = self.bilevel and self.phase.name == MAIN
        values = {}
        if len(graphs) > is_bilevel:  # a rank may get too few graphs, but must still take the step
            values = self._main_losses(graphs) if self.phase.name == MAIN else self._refit_losses(graphs)
        trained = explainer if is_bilevel else self.learner if self.phase.name == MAIN else predictor
        carried = [*predictor.parameters(), self.inner_moments] if is_bilevel else []
        carried += [self.separation.losses, *(b for b in self.learner.buffers() if b.is_floating_point())]
        parameters = [parameter for parameter in trained.parameters() if parameter.requires_grad]
        values["gradient_norm"] = self.update(values.get("loss"), parameters, carried, self.max_gradient_norm)
        self._average(restarts=is_bilevel and self.reinit_every is not None)
        return values

    def _main_losses(self, graphs: Graphs) -> dict[str, Tensor]:
        """F of equation 1. Its L2 term is the optimiser's weight decay."""
        separated = self.separation()
        share = self._current_share(separated)
        logits = self.learner.explainer(graphs, share)
        z = concrete(logits, self.noise)
        if rate := self.edge_dropout * separated:
            z = z * (torch.rand_like(z) >= rate)
        z = with_decoys(z, graphs, self.decoys / 2)  # all in the train half
        prediction = self._support_loss(graphs, z) if self.bilevel else self._loss(graphs, z)
        self.separation.track(prediction, Objective.of(graphs.y, self.schema.labels.width))
        per_edge = self.l1 * logits.sigmoid()
        if share is not None:
            weight = self.share_penalty * prediction.detach()
            per_edge = per_edge + weight * divergence_from_share(logits, share)
        loss = prediction + per_edge.sum() / max(len(logits), 1)
        if self.steadiness:
            change = unsteadiness(self.learner.explainer, self.schema.featuriser, graphs, logits)
            loss = loss + self.steadiness * prediction.detach() * change
        return {"loss": loss, "prediction_loss": prediction}

    def _current_share(self, separated: float) -> float | None:
        if self.edge_share is None:
            return None
        still_open = max(0, self.warmup_epochs - self.schedule.epoch) / max(self.warmup_epochs, 1)
        share = self.edge_share + max(0, OPENING_SHARE - self.edge_share) * still_open
        return share * (1 - self.tightening * separated)

    def _support_loss(self, graphs: Graphs, z: Tensor) -> Tensor:
        predictor = self.learner.predictor
        age = self.schedule.step % self.reinit_every if self.reinit_every else self.schedule.step
        if self.reinit_every and not age:
            predictor.reset_parameters()
            self.inner_moments.zero_()
        start = InnerState.carried(predictor.stack, self.inner_moments, age * self.inner_steps)

        def solve(gradient: LossGradient) -> InnerState:
            options = self.inner_optimizer, self.inner_lr, self.inner_l2, self.truncation
            return unroll(start, gradient, self.inner_steps, *options)

        loss, end = support_loss(predictor, graphs, z, self.schema.labels.width, solve)
        end.store(predictor.stack, self.inner_moments)
        return loss

    def _refit_losses(self, graphs: Graphs) -> dict[str, Tensor]:
        with torch.no_grad():
            z = concrete(self.explainer.eval()(graphs), self.refit_noise)
        return {"loss": self._loss(graphs, z)}

    def _loss(self, graphs: Graphs, z: Tensor) -> Tensor:
        predictor = self.learner.predictor
        out = predictor.stack(*predictor.weighted(graphs, z))
        return Objective.of(graphs.y, self.schema.labels.width).loss(out)

    def _average(self, restarts: bool) -> None:
        """Early steps are forgotten faster. Predictors from different restarts cannot be averaged."""
        step = self.schedule.step + 1
        decay = min(self.averaging, step / (step + 9))
        for name, rate in (("explainer", decay), ("predictor", 0.0 if restarts else decay)):
            pair = (_floats(getattr(networks, name)) for networks in (self.averaged, self.learner))
            get_ema_multi_avg_fn(rate)(*pair, None)

    def _predict(self, graphs: Graphs, z: Tensor) -> Tensor:
        return self.predictor.read_out(*self.predictor.weighted(graphs, z))

    def predict_keeping(self, graphs: Graphs, influence: Tensor, keep: Tensor) -> Tensor:
        return self.schema.labels.unscaled(self._predict(graphs, influence * keep))

    def observe(self, graphs: Graphs, weight: Tensor) -> tuple[Tensor, Tensor]:
        inputs = self.predictor.weighted(graphs, self.explainer(graphs).sigmoid() * weight)
        return self.schema.labels.unscaled(self.predictor.read_out(*inputs)), self.predictor.embed(*inputs)

    def infer(self, graphs: Graphs) -> Inference:
        labels, z = self.schema.labels, self.explainer(graphs).sigmoid()
        out = self._predict(graphs, z)
        return Inference(
            out=labels.unscaled(out),
            influence=z,
            node_influence=node_influence(graphs, z),
            loss=self.loss_by_graph(graphs, out),
        )

    def forward(
        self,
        x: Tensor,
        edge_index: Tensor,
        batch: Tensor | None = None,
        edge_attr: Tensor | None = None,
        edge_weight: Tensor | None = None,
    ) -> Tensor:
        """(graphs, classes) logits or (graphs, targets) values, for features as the user has them.

        `edge_weight`, like a mask set by PyG's Explainer, multiplies the influences. The two
        directions of an edge share their mean.
        """
        self.require_trained()
        graphs, mask = self.masked_input(x, edge_index, batch, edge_attr, edge_weight)
        out = self._predict(graphs, self.explainer(graphs).sigmoid() * mask)
        return self.as_output(self.schema.labels.unscaled(out))
