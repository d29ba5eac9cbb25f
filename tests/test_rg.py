"""RG-Explainer's batched pieces against a literal reference, and the whole against planted motifs."""

import copy
from functools import partial

import networkx as nx
import pytest
import torch
from sklearn.metrics import roc_auc_score
from torch import nn
from torch_geometric.data import Data
from torch_geometric.explain import Explainer, fidelity
from torch_geometric.utils import k_hop_subgraph, to_networkx

from benchmarks import reference_rg as reference
from benchmarks.published import GraphGCN, NodeGCN
from rage_lightning import GraphDataModule, InputError, NodeDataModule, RGExplainer, load
from rage_lightning.data.balls import Balls
from rage_lightning.data.readers.pyg import pack
from rage_lightning.rg import pretraining
from rage_lightning.rg.episodes import Episodes, grow, sampling
from rage_lightning.rg.gradient import rollout_values
from rage_lightning.rg.locator import locator_loss
from rage_lightning.rg.policy import Policy
from rage_lightning.rg.reward import Reward
from rage_lightning.targets.foreign import ForeignTarget, Habits
from tests.helpers import (
    WIDTH,
    fitted,
    motif_graphs,
    quiet_trainer,
    random_graphs,
    refusal,
    run,
    same_weights,
)

QUICK = {"updates_per_epoch": 2, "evaluator_epochs": 1, "max_nodes": 5, "samples": 3}
LAYERS = ["conv1", "conv2", "conv3"]


def grown(graphs, policy, seeds, max_nodes=6):
    start = Episodes.start(graphs, seeds)
    score = partial(policy, policy.inputs(graphs.x, graphs.x))
    return grow(start, score, sampling(start, torch.arange(len(seeds))), max_nodes)


def orders(episodes):
    steps = episodes.step.split(episodes.arena.node_counts.tolist())
    return [[int((step == t).nonzero()) for t in range(step.max() + 1)] for step in steps]


def ring_of_nodes(nodes=60):
    graph = nx.connected_watts_strogatz_graph(nodes, 2, 0.3, seed=0)
    graph.add_edges_from((i, i + 2) for i in range(0, nodes - 2, 7))
    return Data(torch.randn(nodes, 3), torch.tensor(list(graph.to_directed().edges)).T)


@pytest.mark.parametrize("features", [3, 20])
def test_batched_episodes_have_the_references_probabilities_and_gradient(features):
    given, policy = random_graphs(6, features), Policy(features, 0, WIDTH, 3, 0.15)
    generator = reference.Generator(features, WIDTH)
    generator.load_state_dict(policy.state_dict())
    graphs, _ = pack(given)
    episodes, decisions = grown(graphs, policy, graphs.node_ptr[:-1] + 2)
    expected = []
    for number, order in enumerate(orders(episodes)):
        instance = reference.Instance(given[number], GraphGCN(features, 2))
        for size, action in enumerate([*order[1:], reference.STOP][:5], 1):
            actions, log_p = instance.actions(generator, order[:size])
            expected.append(log_p[actions.index(action)])
    ours = decisions.log_probability[decisions.episode.argsort(stable=True)]
    torch.testing.assert_close(ours, torch.stack(expected))
    ours.sum().backward(), sum(expected).backward()
    torch.testing.assert_close(policy.theta_1.weight.grad, generator.theta_1.weight.grad)


def test_actions_are_drawn_with_their_probabilities():
    (given,), policy = random_graphs(1), Policy(3, 0, WIDTH, 3, 0.15)
    policy.theta_3.weight.data *= 30
    episodes, decisions = grown(pack([given])[0], policy, torch.zeros(4000, dtype=torch.long), max_nodes=2)
    second = torch.tensor([order[1] for order in orders(episodes)])
    shares = second.bincount()[second] / 4000
    torch.testing.assert_close(shares, decisions.log_probability.exp(), atol=0.03, rtol=0)


@pytest.mark.parametrize("on_nodes", [False, True])
def test_batched_rewards_equal_those_of_each_subgraph_alone(on_nodes):
    model = (NodeGCN if on_nodes else GraphGCN)(3, 2).eval()
    if on_nodes:
        graphs = Balls(pack([ring_of_nodes()])[0].with_(y=torch.empty(60, 0)), 3, None).take(
            torch.arange(0, 60, 9)
        )
        seeds = graphs.centres
    else:
        graphs = pack(random_graphs(7))[0]
        seeds = graphs.node_ptr[:-1]
    target = ForeignTarget(model, on_nodes, Habits("logits", LAYERS))
    reward = Reward(target, 3, 0.01, 0.1, 1.0, 0.0, 1, None, 0.0, torch.ones(2))
    episodes, _ = grown(graphs, Policy(3, 0, WIDTH, 3, 0.15), seeds.repeat_interleave(3))
    ours = reward.loss(graphs, target.at_instances(graphs), episodes, graphs.rows)
    for loss, owner, order in zip(ours, episodes.owner, orders(episodes), strict=True):
        one = graphs.take(owner[None])
        instance = reference.Instance(Data(one.x, one.edge_index), model, order[0] if on_nodes else None)
        goal = instance.original[0]
        assert loss == pytest.approx(instance.loss(order) + float(goal.exp() @ goal), abs=1e-4)


def test_a_ball_is_pygs_k_hop_subgraph():
    graph = ring_of_nodes()
    ball = Balls(pack([graph])[0].with_(y=torch.empty(60, 0)), 3, None).take(torch.tensor([7]))
    nodes, edges, centre, _ = k_hop_subgraph(7, 3, graph.edge_index, relabel_nodes=True)
    assert torch.equal(ball.node_number, nodes) and ball.centre == centre
    assert sorted(ball.edge_index.T.tolist()) == sorted(edges.T.tolist())


def test_rollouts_start_from_each_prefix():
    graphs = pack(random_graphs(4))[0]
    episodes, decisions = grown(graphs, Policy(3, 0, WIDTH, 3, 0.15), graphs.node_ptr[:-1])
    values = rollout_values(episodes, decisions, -torch.ones(4), 3, lambda start: start.sizes.float())
    stops = decisions.size == episodes.sizes[decisions.episode]
    assert torch.equal(values, torch.where(stops, -1.0, decisions.size + 1))


@pytest.mark.parametrize("in_order", [True, False])
def test_pretraining_replays_its_example(in_order):
    graphs, policy = pack(random_graphs(10))[0], Policy(3, 0, WIDTH, 3, 0.15)
    example = pretraining.examples(graphs, graphs.node_ptr[:-1], 8, lambda own: -own.sizes.float())
    score, start = partial(policy, policy.inputs(graphs.x, graphs.x)), example.cut(torch.ones(10))
    replayed, _ = grow(start, score, pretraining.imitating(example, in_order), 20)
    assert torch.equal(replayed.step >= 0, example.step >= 0)
    assert torch.equal(replayed.step, example.step) == in_order


def test_the_locators_loss_is_a_kl_divergence():
    omega, reward = torch.randn(2, 2, 4)
    expected = nn.functional.kl_div(omega.log_softmax(1), reward.softmax(1), reduction="batchmean")
    torch.testing.assert_close(
        locator_loss(omega.flatten(), reward.flatten(), torch.arange(8) // 4), expected
    )


def test_it_finds_planted_cycles_also_around_nodes_that_it_never_saw():
    model, data = (
        RGExplainer(train_share=0.5, target_epochs=15),
        NodeDataModule(name="tree_cycles", split_seed=2),
    )
    trainer = quiet_trainer(max_epochs=6)
    trainer.fit(model, data)
    assert not torch.isin(data.part("test"), data.part("train")).any()
    (scores,) = trainer.test(model, data, verbose=False)
    assert scores["test/explanation_auc"] > 0.85 and 3 < scores["test/subgraph_nodes"] < 15


def test_it_finds_a_planted_ring_with_connected_explanations_in_any_batch():
    model, fresh = (
        fitted(RGExplainer(target_epochs=10, evaluator_epochs=5), motif_graphs(200), 5),
        motif_graphs(40, 1),
    )
    explanations = model.explain(fresh)
    truth, found = (torch.cat([g.edge_mask for g in side[1::2]]) for side in (fresh, explanations))
    assert roc_auc_score(truth, found) > 0.8
    for graph, explanation in zip(fresh, explanations, strict=True):
        step, network = explanation.step, to_networkx(graph, to_undirected=True)
        for size in range(1, step.max() + 2):
            assert nx.is_connected(network.subgraph(((step >= 0) & (step < size)).nonzero()[:, 0].tolist()))
    torch.testing.assert_close(
        model.explain(fresh[3])[0].edge_mask, explanations[3].edge_mask, atol=1e-4, rtol=0
    )


def test_graph_regression_is_explained():
    model = fitted(
        RGExplainer(target_epochs=2, target_channels=WIDTH, **QUICK), random_graphs(40, classes=1), 1
    )
    (explanation,) = model.explain(random_graphs(1))
    assert explanation.prediction.shape == (1, 1) and explanation.step.max() >= 1


class Guarded(NodeGCN):
    """With batch norm, dropout and probabilities as its output."""

    def __init__(self, features=3):
        super().__init__(features, 3)
        self.norm, self.dropout = nn.BatchNorm1d(features), nn.Dropout()

    def forward(self, x, edge_index):
        return super().forward(self.dropout(self.norm(x)), edge_index).softmax(1)


def test_a_users_model_is_left_as_it_was_and_works_with_pyg(tmp_path):
    graph, target = ring_of_nodes(), Guarded().train()
    before, model = copy.deepcopy(target.state_dict()), RGExplainer(target=target, **QUICK)
    quiet_trainer(max_epochs=1, default_root_dir=tmp_path).fit(
        model, NodeDataModule(graph, instances=range(20))
    )
    assert same_weights(before, target.state_dict()) and all(part.training for part in target.modules())
    assert all(p.requires_grad and p.grad is None for p in target.parameters()) and model.schema.hops == 3

    (own,) = load(tmp_path / "best.ckpt", target=target).explain(graph, index=[30])
    torch.testing.assert_close(own.prediction.softmax(1)[0], target.eval()(graph.x, graph.edge_index)[30])
    config = {"mode": "multiclass_classification", "task_level": "node", "return_type": "probs"}
    explainer = Explainer(target, model.algorithm(), "model", config, edge_mask_type="object")
    explanation = explainer(graph.x, graph.edge_index, index=30)
    torch.testing.assert_close(explanation.edge_mask[own.edge_id], own.edge_mask)
    assert all(value in (0, 1) for value in fidelity(explainer, explanation))
    with pytest.raises(InputError, match="other weights"):
        load(tmp_path / "best.ckpt", target=Guarded())


def test_a_target_by_class_path_is_never_imported_by_a_checkpoint():
    torch.save(Guarded(10).state_dict(), "weights.pt")
    target = ["--model.target", f"{__name__}.Guarded"]
    options = [
        "--model.target_weights=weights.pt",
        "--model.target_args={features: 10}",
        "--model.max_nodes=3",
    ]
    run(
        "fit",
        "--config=configs/rg/tree_cycles.yaml",
        *target,
        *options,
        "--trainer.max_epochs=1",
        "--trainer.default_root_dir=run",
    )
    assert "Supply it again" in refusal("test", "--ckpt_path", "run/best.ckpt")
    run("test", "--ckpt_path", "run/best.ckpt", *target)


def test_a_target_that_does_not_fit_the_data_is_refused():
    with pytest.raises(InputError, match="cannot be run on this data"):
        quiet_trainer().fit(RGExplainer(target=GraphGCN(7, 2)), GraphDataModule(random_graphs(30)))


def test_a_million_nodes_cost_only_their_neighbourhoods():
    nodes, target, seen = 1_000_000, NodeGCN(1, 2), []
    target.conv1.register_forward_hook(lambda _module, _inputs, out: seen.append(len(out)))
    pairs = torch.stack([torch.arange(nodes - 1), torch.arange(1, nodes)])
    graph, model = (
        Data(torch.rand(nodes, 1), torch.cat([pairs, pairs.flip(0)], 1)),
        RGExplainer(target=target, **QUICK),
    )
    quiet_trainer(max_epochs=1).fit(model, NodeDataModule(graph, instances=range(0, nodes, 50_000)))
    assert model.explain(graph, index=[777])[0].node_id.tolist() == list(range(774, 781))
    assert max(seen) < 10_000
