"""What is particular to each baseline."""

import itertools
import math

import networkx as nx
import pytest
import torch
from sklearn.metrics import roc_auc_score
from torch import nn
from torch_geometric.data import Data
from torch_geometric.explain import Explainer
from torch_geometric.explain import GNNExplainer as PyGExplainer

from benchmarks.published import GraphGCN
from rage_lightning import GraphDataModule, baselines, load
from rage_lightning.baselines.classifiers import gib, layers, lds_gnn
from rage_lightning.baselines.explainers import gnn_explainer, rc_explainer, subgraph_x, tage
from rage_lightning.baselines.search import best_states, tree_search
from rage_lightning.data.readers.pyg import pack
from rage_lightning.errors import TooLargeError
from rage_lightning.targets.foreign import ForeignTarget, Habits
from tests.helpers import WIDTH, fitted, motif_graphs, quiet_trainer, random_graphs

CLASSIFIERS = [
    "GCN",
    "GAT",
    "GIN",
    "SortPool",
    "ExpertPool",
    "DropGNN",
    "GMT",
    "GIB",
    "GIBEdge",
    "ProtGNN",
    "LDSGNN",
    "VIBGSL",
    "GSAT",
]
QUICK = {
    "GIB": {"critic_steps": 2},
    "GIBEdge": {"critic_steps": 2, "gib_epochs": 2},
    "ProtGNN": {"prototypes": 1, "rollouts": 1},
}


def built(name, **options):
    model, data = (
        getattr(baselines, name)(hidden_channels=WIDTH, **options),
        GraphDataModule(random_graphs(40)),
    )
    model.attach(data, 0)
    return model.eval(), data.instances.take(torch.arange(6))


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_each_classifier_learns_and_its_checkpoint_opens(name, tmp_path):
    graphs = random_graphs(100)
    for graph in graphs:
        graph.x[:, 0] += 3 * graph.y
    model, data = (
        getattr(baselines, name)(hidden_channels=WIDTH, lr=0.01, **QUICK.get(name, {})),
        GraphDataModule(graphs, batch_size=20),
    )
    trainer = quiet_trainer(max_epochs=8, default_root_dir=tmp_path)
    trainer.fit(model, data)
    assert trainer.test(model, data, verbose=False)[0]["test/auc"] > 0.9
    batch = data.instances.take(torch.arange(4))
    torch.testing.assert_close(load(tmp_path / "best.ckpt").classify(batch), model.eval().classify(batch))


def test_sort_pool_keeps_fewer_nodes_than_most_graphs_have():
    model, _ = built("SortPool")
    share_above = [(model.schema.node_counts > k).float().mean() for k in (model.pool.k, model.pool.k + 1)]
    assert share_above[0] >= 0.6 >= share_above[1]


def test_expert_pool_spreads_one_unit_of_attention_over_each_graph():
    model, graphs = built("ExpertPool", experts=3)
    attention = model.attention(torch.randn(len(graphs.x), WIDTH), graphs.batch)[:, 0]
    torch.testing.assert_close(graphs.batch.bincount(attention), torch.ones(6))


def test_drop_gnn_tells_apart_what_message_passing_cannot():
    rings = [nx.cycle_graph(6), nx.disjoint_union(nx.cycle_graph(3), nx.cycle_graph(3))]
    graphs = [
        Data(torch.ones(6, 1), torch.tensor(list(rings[i % 2].edges)).T, y=torch.tensor([i % 2]))
        for i in range(200)
    ]
    plain, dropping = (
        fitted(make(backbone="gin", hidden_channels=WIDTH), graphs, 20, structure="none").classify(
            pack(graphs[:2])[0]
        )
        for make in (baselines.GIN, baselines.DropGNN)
    )
    assert torch.allclose(*plain) and dropping.softmax(-1)[:, 0, 1].diff() > 0.01


def test_gmt_ignores_padding():
    model, graphs = built("GMT")
    assert model.pool.k == 2
    alone = [model.outputs(graphs.take(one)) for one in torch.arange(len(graphs)).split(1)]
    torch.testing.assert_close(model.outputs(graphs), torch.cat(alone))


def test_gib_penalises_cut_edges_and_its_bound_sees_dependence():
    graphs, _ = pack([Data(torch.ones(4, 1), torch.tensor([[0, 2], [1, 3]]))])
    assert [gib.connectivity_loss(torch.eye(2)[side], graphs) for side in ([0, 0, 1, 1], [0, 1, 0, 1])] == [
        0,
        1,
    ]
    whole = torch.randn(500, 1)
    bounds = [
        gib.mutual_information(lambda pair: -pair.diff().abs(), whole, part)
        for part in (whole, torch.randn(500, 1))
    ]
    assert bounds[0] > 0.5 > 0 > bounds[1]


def test_gib_edge_freezes_gib_in_its_second_stage():
    weights = []
    for epochs in (1, 3):
        torch.manual_seed(0)
        weights.append(
            fitted(baselines.GIBEdge(**QUICK["GIBEdge"]), motif_graphs(40), epochs).assign[0].weight
        )
    assert torch.equal(*weights)


def test_prot_gnn_projects_prototypes_onto_real_subgraphs():
    model = fitted(baselines.ProtGNN(hidden_channels=WIDTH, **QUICK["ProtGNN"]), random_graphs(40), 1)
    model.trainer.datamodule.schema.split["train"] = torch.tensor([0, 5])  # of five nodes, so searched whole
    model.project()
    torch.testing.assert_close(model.vectors, model.embed(model.data.instances.take(torch.tensor([0, 5]))))
    model.vectors.data.zero_()
    model.deadline = 0
    model.project()
    assert not model.vectors.any()  # a search is not begun after the time cap


def test_lds_gnn_gets_a_gradient_through_its_samples():
    probability = torch.full((1000,), 0.3, requires_grad=True)
    drawn = lds_gnn.straight_through(probability)
    drawn.sum().backward()
    assert set(drawn.tolist()) == {0, 1} and 250 < drawn.sum() < 350 and probability.grad.eq(1).all()
    model, graphs = built("LDSGNN")
    model.train().loss(graphs).backward()
    assert model.codes[0].weight.grad.abs().sum() > 0


def test_vib_gsl_learns_edges_that_were_not_given():
    model, graphs = built("VIBGSL")
    model.train().loss(graphs).backward()
    assert (
        len(model.learned_graph(graphs, None)[1]) > len(graphs.truth)
        and model.codes[0].weight.grad.abs().sum() > 0
    )
    with pytest.raises(TooLargeError):
        layers.completed(pack([Data(torch.ones(4000, 1))])[0])


def test_gsat_lowers_its_prior_rate_to_the_floor():
    model, _ = built("GSAT")
    for model.schedule.epoch, rate in ((9, 0.9), (25, 0.7), (99, 0.5)):
        assert model.rate == pytest.approx(rate)


def test_gsats_node_attention_gives_an_edge_the_product_of_its_ends():
    model, _ = built("GSAT", attention="nodes")
    square = pack([Data(torch.randn(4, 3), torch.tensor([[0, 0, 1, 2], [1, 3, 2, 3]]))])[0]
    a, b, c, d = model.influence(model.schema.featuriser(square))
    assert a != b and torch.isclose(a * d, b * c)


def test_gnn_explainer_has_pygs_loss():
    (graph,), model = random_graphs(1), GraphGCN(3, 2).eval()
    graphs, pygs = pack([graph])[0], PyGExplainer()
    masked = nn.Module()
    masked.inner, masked.forward = model, lambda x, edge_index: model(x, edge_index, graphs.batch)
    config = {"mode": "multiclass_classification", "task_level": "graph", "return_type": "raw"}
    Explainer(masked, pygs, "model", config, edge_mask_type="object")
    original, logits = masked(graphs.x, graphs.edge_index), torch.randn(len(graphs.truth)).repeat(2)
    pygs.edge_mask, pygs.hard_edge_mask = logits, torch.ones_like(logits).bool()
    out = model(graphs.x, graphs.edge_index, graphs.batch, logits.sigmoid())
    target = ForeignTarget(model, False, Habits("logits"))
    ours = gnn_explainer.mask_loss(target, graphs, logits.sigmoid(), original[:, None], 0.005, 1.0)
    torch.testing.assert_close(ours[0], pygs._loss(out, original.argmax(1)))


class RingCounter(nn.Module):
    """Predicts class 1 by the edges between nodes of colours 2 and 3, which are the demo's ring."""

    def __init__(self):
        super().__init__()
        self.embed = nn.Identity()

    def forward(self, x, edge_index, batch, edge_weight=None):
        weight = torch.ones(edge_index.size(1)) if edge_weight is None else edge_weight
        messages = x[edge_index[0], 2:] * weight[:, None] * x[edge_index[1], 2:].sum(1, keepdim=True)
        h = self.embed(torch.zeros(len(x), 2).index_add(0, edge_index[1], messages))
        return torch.zeros(int(batch.max()) + 1).index_add(0, batch, h.sum(1))[:, None] - 4


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("GNNExplainer", {"entropy_weight": 0}),
        ("CF2", {"steps": 50}),
        ("PGExplainer", {"lr": 0.02}),
        ("RCExplainer", {"lr": 0.02}),
        ("TAGE", {"lr": 0.01}),
        ("SubgraphX", {"rollouts": 2, "orderings": 3, "max_nodes": 6}),
    ],
)
def test_each_explainer_finds_what_a_known_model_uses_in_any_batch(name, options):
    explainer = getattr(baselines, name)(
        target=RingCounter(), embedding_layer="embed", target_output="logits", **options
    )
    model, fresh = fitted(explainer, motif_graphs(100), 10), motif_graphs(6, 1)[1::2]
    explanations = model.explain(fresh)
    assert roc_auc_score(*(torch.cat([g.edge_mask for g in side]) for side in (fresh, explanations))) > 0.85
    torch.testing.assert_close(
        model.explain(fresh[1])[0].edge_mask, explanations[1].edge_mask, atol=1e-4, rtol=0
    )


def test_rc_explainers_losses_reward_staying_and_leaving():
    good, bad = (
        rc_explainer.region_losses(*torch.tensor([[[2.0]], [[side]], [[-side]]])) for side in (2, -2)
    )
    assert [float(loss) for loss in (*good, *bad)] == pytest.approx(
        [1 / (1 + math.exp(e)) for e in (4, 4, -4, -4)]
    )


def test_tage_contrasts_each_graph_with_the_others():
    full = 3 * torch.eye(3)
    expected = math.log1p(math.exp(-9)) + math.log(2)
    assert tage.contrastive_loss(full, full).tolist() == pytest.approx([expected] * 3, abs=1e-5)


def test_subgraph_x_gives_the_exact_shapley_value_and_searches_connected_sets():
    star = pack([Data(torch.ones(4, 1), torch.tensor([[0, 0, 0], [1, 2, 3]]))])[0]
    ranks, members = (
        torch.tensor(list(itertools.permutations(range(5)))),
        torch.tensor([True, False, False, False]),
    )
    assert subgraph_x.shapley(
        lambda masks: masks[:, :3].all(1).float(), star, members, ranks
    ) == pytest.approx(1 / 3)
    path = pack([Data(torch.ones(9, 1), torch.stack([torch.arange(8), torch.arange(1, 9)]))])[0]
    scores = tree_search(path, lambda masks: masks[:, 4:7].sum(1) / 3, 10, 1, 4, 3)
    assert best_states(scores, 3, 1) == [{4, 5, 6}] and all(max(s) - min(s) < len(s) for s in scores)
