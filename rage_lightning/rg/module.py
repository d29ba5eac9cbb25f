"""RG-Explainer as a LightningModule: pre-training, then generator and locator in turn."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from math import inf
from typing import Literal

import torch
from torch import Tensor, nn
from torch_geometric.utils import scatter

from rage_lightning.data.graphs import Graphs
from rage_lightning.data.hashing import uniform
from rage_lightning.rg import pretraining, ranking
from rage_lightning.rg.episodes import Decisions, Episodes, Scorer, grow, gumbel, sampling
from rage_lightning.rg.evaluator import Evaluator, random_fragments
from rage_lightning.rg.gradient import advantages, rollout_values
from rage_lightning.rg.locator import Locator, locator_loss, top_nodes
from rage_lightning.rg.policy import Policy
from rage_lightning.rg.reward import Reward
from rage_lightning.settings import check_ranges
from rage_lightning.targets.base import Seen
from rage_lightning.training.method import Inference
from rage_lightning.training.posthoc import PostHoc
from rage_lightning.training.schedule import MAIN, Phase

EVALUATOR, LIST_WISE, SET_WISE, LOCATOR = "evaluator", "list-wise", "set-wise", "locator"
USUAL_BATCH, EVALUATOR_BATCH = 32, 128
NEARLY_GREEDY = 1e-2  # enough noise to break ties the same way in any batch
Loss = Callable[[Episodes], Tensor]


def _fresh_keys(count: int, like: Tensor) -> Tensor:
    return torch.randint(2**40, (count,), device=like.device)


@dataclass(eq=False, repr=False, kw_only=True)
class RGExplainer(PostHoc):
    """Connected explanations of a frozen GNN, grown node by node.

    Args:
        max_nodes: The largest explanation.
        size_weight: The cost of each directed edge. Higher gives smaller explanations. Default: 0.01
            on node tasks, and 0.02 on graph tasks.
        radius_weight: The cost of the longest way from the seed.
        similarity_weight: The cost of changing the seed's embedding.
        context: The chance that an edge outside the subgraph is kept when the target is asked.
        context_draws: How many such contexts are averaged.
        evaluator_share: On graph tasks, the share of the prediction loss that the evaluator gives.
        relative_loss: Measure prediction and similarity loss in units of those of the lone seed.
        hidden_channels: The policy's width.
        propagation_steps: Of APPNP.
        alpha: APPNP's weight of a node's own features.
        use_embeddings: Show the policy the target's embeddings, and counts of links.
        episodes: From each seed in a step. With two or more, their mean reward is the baseline.
        rollouts: Monte-Carlo completions for each action. 0 uses the episode's own reward.
        entropy_weight: A bonus for keeping the policy undecided.
        locator_nodes: The nodes of each graph that the locator learns from in a step. None is all.
        locator_temperature: Rewards are divided by it before their softmax.
        samples: The episodes that score the edges of one explanation.
        ranking: `order` scores edges by their order of growth alone. `blend` also ranks those left out.
        lr: Adam's learning rate.
        updates_per_epoch: An epoch is so many random batches, whatever the data's size.
        evaluator_epochs: Of training the evaluator.
        listwise_epochs: Of pre-training the generator on given orders.
        setwise_epochs: Of pre-training it on given sets.
        locator_epochs: Of pre-training the locator.
        patience: End the main phase after this many epochs without a better validation reward.
    """

    default_epochs = 15

    max_nodes: int = 20
    size_weight: float | None = None
    radius_weight: float = 0.0
    similarity_weight: float = 0.0
    context: float = 0.5
    context_draws: int = 4
    evaluator_share: float = 0.5
    relative_loss: bool = True
    hidden_channels: int = 32
    propagation_steps: int = 3
    alpha: float = 0.15
    use_embeddings: bool = True
    episodes: int = 8
    rollouts: int = 0
    entropy_weight: float = 0.03
    locator_nodes: int | None = 8
    locator_temperature: float = 0.1
    samples: int = 8
    ranking: Literal["blend", "order"] = "blend"
    lr: float = 1e-2
    updates_per_epoch: int = 10
    evaluator_epochs: int = 15
    listwise_epochs: int = 0
    setwise_epochs: int = 0
    locator_epochs: int = 1
    patience: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        positive = "context_draws hidden_channels episodes locator_nodes samples updates_per_epoch patience"
        not_negative = [name for name in self.settings if name.endswith("_weight")] + ["lr", "rollouts"]
        phases = [f"{phase}_epochs" for phase in ("evaluator", "listwise", "setwise", "locator")]
        check_ranges(
            "model",
            self.settings,
            max_nodes=(2, 1000),
            locator_temperature=(1e-6, inf),
            **dict.fromkeys(["context", "alpha", "evaluator_share"], (0, 1)),
            **dict.fromkeys(positive.split(), (1, inf)),
            **dict.fromkeys([*not_negative, *phases, "propagation_steps"], (0, inf)),
        )

    def build(self) -> None:
        super().build()
        features, width = self.schema.featuriser.node_features, self.embedding_width
        self.policy = Policy(
            features, width * self.use_embeddings, self.hidden_channels, self.propagation_steps, self.alpha
        )
        self.locator = None if self.schema.on_nodes else Locator(width)
        self.embedding_mean, self.embedding_scale = (
            nn.Buffer(torch.zeros(width)),
            nn.Buffer(torch.ones(width)),
        )
        self.evaluator = None
        if self.locator is not None and self.evaluator_share and self.evaluator_epochs:
            self.evaluator = Evaluator(width, len(self.schema.labels.targets), self.schema.labels.width)
        self.loss_scales = nn.Buffer(torch.ones(2))

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return self.optimizer_for(self.lr)

    def explainer_plan(self, main_epochs: int) -> list[Phase]:
        phase = partial(Phase, on_labels=False, steps=self.updates_per_epoch, batch_size=USUAL_BATCH)
        return [
            phase(
                EVALUATOR, 0 if self.evaluator is None else self.evaluator_epochs, batch_size=EVALUATOR_BATCH
            ),
            phase(LIST_WISE, self.listwise_epochs),
            phase(SET_WISE, self.setwise_epochs),
            phase(LOCATOR, 0 if self.locator is None else self.locator_epochs),
            phase(MAIN, main_epochs, self.patience),
        ]

    @property
    def reward(self) -> Reward:
        usual_size = 0.01 if self.schema.on_nodes else 0.02
        size = usual_size if self.size_weight is None else self.size_weight
        weights = size, self.radius_weight, self.similarity_weight
        return Reward(
            self.model,
            self.schema.hops,
            *weights,
            self.context,
            self.context_draws,
            self._evaluated,
            self.evaluator_share if self.evaluator is not None and self.evaluator.can_learn else 0,
            self.loss_scales,
        )

    @torch.no_grad()
    def _calibrate(self) -> None:
        """Put embeddings and losses on a common scale, so that one set of weights suits any target."""
        graphs = self.data.instances.take(self.data.part("val")).to(self.device)
        seen = self.look_at(graphs)
        scale, mean = torch.std_mean(seen.embedding, 0, correction=0)
        self.embedding_mean.copy_(mean)
        self.embedding_scale.copy_(scale + 0.1 * scale.mean() + 1e-12)
        if self.evaluator is not None:
            self.evaluator.calibrate(seen.out)
        if self.relative_loss:
            lone = Episodes.start(graphs, graphs.centres if self.locator is None else graphs.node_ptr[:-1])
            self.loss_scales.copy_(
                self.reward.terms(graphs, seen, lone, graphs.rows).mean(0).clamp(min=1e-12)
            )

    def on_train_epoch_start(self) -> None:
        if not self.trains_target and not self.schedule.epoch:
            self.model.eval()
            self._calibrate()
        super().on_train_epoch_start()

    def _standardised(self, seen: Seen) -> Tensor:
        return (seen.embedding - self.embedding_mean) / self.embedding_scale

    def _evaluated(self, graphs: Graphs, seen: Seen, episodes: Episodes) -> Tensor:
        assert self.evaluator is not None
        fragments = episodes.fragments(graphs)
        with torch.no_grad():
            embedding = self._standardised(self.model.observe(fragments))
        return self.evaluator.loss(self.evaluator(fragments, embedding), seen.out[episodes.owner])

    def _scorer(self, graphs: Graphs, seen: Seen) -> Scorer:
        return partial(self.policy, self.policy.inputs(graphs.x, self._standardised(seen)))

    def _sample(self, start: Episodes, score: Scorer) -> tuple[Episodes, Decisions]:
        return grow(start, score, sampling(start, _fresh_keys(len(start), start.step)), self.max_nodes)

    # Training

    def _lesson(self) -> tuple[nn.Module, Callable[[Graphs, Seen, Loss], dict[str, Tensor]]]:
        """Which network learns in this step, and from what. The first value is the loss."""
        phase = self.phase.name
        if phase == EVALUATOR and self.evaluator is not None:
            return self.evaluator, self._read_fragments
        if self.locator is not None and (phase == LOCATOR or (phase == MAIN and self.schedule.step % 2)):
            return self.locator, self._locate
        return self.policy, self._reinforce if phase == MAIN else self._imitate

    def learn_to_explain(self, graphs: Graphs) -> dict[str, Tensor]:
        (network, lesson), values = self._lesson(), {}
        if len(graphs.truth):
            seen, keys = self.look_at(graphs), _fresh_keys(len(graphs), graphs.x)
            values = lesson(graphs, seen, partial(self.reward.loss, graphs, seen, keys=keys))
        norm = self.update(next(iter(values.values()), None), list(network.parameters()), max_norm=1.0)
        return values | {"gradient_norm": norm}

    def _read_fragments(self, graphs: Graphs, seen: Seen, loss: Loss) -> dict[str, Tensor]:
        return {"evaluator_loss": self._evaluated(graphs, seen, random_fragments(graphs)).mean()}

    @torch.no_grad()
    def _training_seeds(self, graphs: Graphs, seen: Seen) -> Tensor:
        if self.locator is None:
            return graphs.centres
        omega = self.locator(graphs, self._standardised(seen))
        return top_nodes(graphs, omega + gumbel(torch.rand_like(omega)), 1)

    def _imitate(self, graphs: Graphs, seen: Seen, loss: Loss) -> dict[str, Tensor]:
        example = pretraining.examples(graphs, self._training_seeds(graphs, seen), self.max_nodes, loss)
        choose = pretraining.imitating(example, in_order=self.phase.name == LIST_WISE)
        _, decisions = grow(
            example.cut(torch.ones_like(example.owner)), self._scorer(graphs, seen), choose, self.max_nodes
        )
        return {"imitation_loss": -decisions.log_probability.sum() / len(example)}

    def _reinforce(self, graphs: Graphs, seen: Seen, loss: Loss) -> dict[str, Tensor]:
        score, seeds = self._scorer(graphs, seen), self._training_seeds(graphs, seen)
        episodes, decisions = self._sample(
            Episodes.start(graphs, seeds.repeat_interleave(self.episodes)), score
        )
        with torch.no_grad():
            reward = -loss(episodes)
            values = rollout_values(
                episodes, decisions, reward, self.rollouts, lambda start: -loss(self._sample(start, score)[0])
            )
            if self.episodes > 1:
                values = advantages(values, decisions, reward, self.episodes)
        gain = decisions.log_probability * values + self.entropy_weight * decisions.entropy
        return {
            "policy_loss": -gain.sum() / len(episodes),
            "reward": reward.mean(),
            "subgraph_nodes": episodes.sizes.float().mean(),
            "entropy": decisions.entropy.mean(),
        }

    def _locate(self, graphs: Graphs, seen: Seen, loss: Loss) -> dict[str, Tensor]:
        assert self.locator is not None
        omega = self.locator(graphs, self._standardised(seen))
        with torch.no_grad():
            keys = omega / 2 + gumbel(torch.rand_like(omega))
            seeds = top_nodes(graphs, keys, self.locator_nodes or len(keys))
            if self.phase.name == LOCATOR:
                episodes = pretraining.neighbourhoods(graphs, seeds)
            else:
                episodes, _ = self._sample(Episodes.start(graphs, seeds), self._scorer(graphs, seen))
            reward = -loss(episodes) / self.locator_temperature
        return {"locator_loss": locator_loss(omega[seeds], reward, episodes.owner)}

    # Explaining

    def judge(self, graphs: Graphs, with_ablations: bool) -> dict[str, Tensor]:
        """Until the policy learns there is nothing to choose between, and a phase keeps its last epoch."""
        if not with_ablations and self.phase.name in (EVALUATOR, LOCATOR):
            return {"rows": graphs.rows}
        return super().judge(graphs, with_ablations)

    def infer(self, graphs: Graphs) -> Inference:
        """A graph's first episode is nearly greedy, and the one with the best reward is its subgraph."""
        seen, count = self.look_at(graphs), self.samples
        sample = torch.arange(count, device=graphs.x.device)
        temperature = torch.where(sample == 0, NEARLY_GREEDY, 1.0)
        if self.locator is None:
            seeds, omega = graphs.centres.repeat_interleave(count), None
        else:
            omega = self.locator(graphs, self._standardised(seen))
            noise = gumbel(uniform(sample[:, None], graphs.local_node))
            seeds = torch.stack(
                [top_nodes(graphs, keys, 1) for keys in omega + temperature[:, None] * noise], 1
            ).flatten()
        start, score = Episodes.start(graphs, seeds), self._scorer(graphs, seen)
        choose = sampling(start, sample.repeat(len(graphs)), temperature.repeat(len(graphs)))
        episodes, _ = grow(start, score, choose, self.max_nodes)
        loss = self.reward.loss(graphs, seen, episodes, torch.zeros_like(graphs.rows)).view(-1, count)
        best = episodes.take(torch.arange(len(graphs), device=loss.device) * count + loss.argmin(1))
        measures, step = [ranking.earliness(graphs, episodes, loss, self.max_nodes)], best.step
        if self.ranking == "blend":
            measures.append(ranking.appeal(graphs, best.seeds, score))
            if omega is None:
                grown_on = ranking.past_stop(episodes, score, choose, self.max_nodes)
                measures.append(ranking.earliness(graphs, grown_on, loss, self.max_nodes))
            else:
                measures.append(ranking.nearness_to_top(graphs, omega).mean(0))
        influence = torch.stack(measures).mean(0)
        nodes = scatter(influence.repeat(2), graphs.pairs.flatten(), dim_size=len(step), reduce="max")
        return Inference(seen.out, influence, nodes.masked_fill(step == 0, 1), loss.mean(1), step)
