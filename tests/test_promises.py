"""What an explanation promises (docs/explanations.md), for the default recipe."""

import pytest
import torch
from sklearn.metrics import roc_auc_score
from torch_geometric.data import Batch, Data
from torch_geometric.explain import Explainer, GNNExplainer, fidelity, groundtruth_metrics

from rage_lightning import RAGE, GraphDataModule, InputError, load
from rage_lightning.comparing.experiments import Trial
from rage_lightning.data.features import Featuriser
from rage_lightning.data.readers.pyg import pack
from rage_lightning.nn.networks import GraphPredictor
from rage_lightning.rage.influence import EdgeExplainer
from rage_lightning.rage.steadiness import unsteadiness, with_stray_edges
from tests.helpers import (
    BACKBONES,
    WIDTH,
    DeafBackbone,
    OwnBackbone,
    fitted,
    motif_graphs,
    quiet_trainer,
    random_graphs,
    same_weights,
)

MODEL_CONFIG = {"mode": "multiclass_classification", "task_level": "graph", "return_type": "raw"}


@pytest.fixture(scope="module")
def model():
    torch.set_num_threads(1)
    torch.manual_seed(0)
    return fitted(RAGE(refit_epochs=3), motif_graphs(400), epochs=15)


@pytest.fixture(scope="module")
def fresh():
    return motif_graphs(60, seed=1)


def featurised(model, graph):
    return model.schema.featuriser(pack([graph])[0]).x


def logits(model, graphs, weights=None):
    batch = Batch.from_data_list(graphs)
    with torch.no_grad():
        return model(batch.x, batch.edge_index, batch.batch, edge_weight=weights)


def test_it_learns_the_planted_motif(model, fresh):
    explanations = model.explain(fresh)
    assert [int(e.target) for e in explanations] == [int(graph.y) for graph in fresh]
    truth, found = (torch.cat([g.edge_mask for g in side[1::2]]) for side in (fresh, explanations))
    assert roc_auc_score(truth, found) > 0.9
    assert 0.1 < torch.cat([e.edge_mask for e in explanations]).mean() < 0.4


def test_higher_influence_means_more_relied_on(model, fresh):
    masks, full = [e.edge_mask for e in model.explain(fresh)], logits(model, fresh).softmax(1)

    def changes(scores):
        kept = torch.cat([score >= score.quantile(0.75) for score in scores]).float()
        return [(logits(model, fresh, w).softmax(1) - full).abs().mean() for w in (kept, 1 - kept)]

    alone, without = changes(masks)
    for control in ([-mask for mask in masks], [torch.rand(len(mask) // 2).repeat(2) for mask in masks]):
        control_alone, control_without = changes(control)
        assert alone < control_alone and without > control_without


@pytest.mark.parametrize("backbone", [*BACKBONES, OwnBackbone])
def test_influence_zero_is_deletion(path, backbone):
    graphs, _ = pack(random_graphs(3))
    graphs = graphs.with_(pair_attr=torch.randn(len(graphs.truth), 2))
    z = torch.rand(len(graphs.truth)) * (torch.arange(len(graphs.truth)) % 3 > 0)
    predictor = GraphPredictor(5, 2, backbone, WIDTH).eval()
    masked, deleted, whole = (
        predictor.embed(*predictor.weighted(*given))
        for given in ((graphs, z), (graphs.part(z > 0), z[z > 0]), (graphs, None))
    )
    torch.testing.assert_close(masked, deleted)
    assert not torch.allclose(masked, whole)


def test_direction_order_numbering_and_batch_change_nothing(model, fresh):
    graph, together = fresh[1], model.explain(fresh)[1]
    torch.testing.assert_close(*together.edge_mask.chunk(2))
    number, order = torch.randperm(graph.num_nodes), torch.randperm(graph.num_edges)
    (moved,) = model.explain(Data(graph.x[number.argsort()], number[graph.edge_index[:, order]]))
    torch.testing.assert_close(moved.edge_mask, together.edge_mask[order], atol=1e-5, rtol=0)
    torch.testing.assert_close(moved.prediction, together.prediction, atol=1e-4, rtol=0)
    (one_way,) = model.explain(Data(graph.x, graph.edge_index.chunk(2, 1)[1]))
    torch.testing.assert_close(one_way.edge_mask, together.edge_mask.chunk(2)[1])


def test_a_node_without_an_influential_edge_cannot_reach_the_prediction(model, fresh):
    graph = fresh[1]
    z = (graph.edge_index != 0).all(0).float()
    x = featurised(model, graph)
    changed = x.index_fill(0, torch.tensor(0), 50.0)
    outputs = [model.predictor(own, graph.edge_index, edge_weight=z) for own in (x, changed)]
    torch.testing.assert_close(*outputs)


def test_a_node_that_was_given_without_edges_does(model):
    first, second = model.explain([Data(torch.eye(4)[[colour]]) for colour in (0, 3)])
    assert first.node_mask.item() == 1 and not torch.allclose(first.prediction, second.prediction)


def test_test_labels_and_truth_steer_nothing():
    graphs, weights = motif_graphs(60), []
    for _ in range(2):
        torch.manual_seed(0)
        model = fitted(RAGE(hidden_channels=WIDTH, refit_epochs=2), graphs, epochs=3)
        weights.append(model.state_dict())
        for position in model.schema.split["test"]:
            graphs[position].y = 1 - graphs[position].y
        for graph in graphs:
            graph.edge_mask = torch.rand(graph.num_edges) < 0.5
    assert same_weights(*weights)
    assert torch.equal(*(model.train().explain(graphs[0])[0].edge_mask for _ in range(2)))


def test_pyg_explainer_and_metrics_work(model, fresh):
    graph = fresh[1]
    explainer = Explainer(model, model.algorithm(), "model", MODEL_CONFIG, edge_mask_type="object")
    explanation = explainer(graph.x, graph.edge_index)
    torch.testing.assert_close(explanation.edge_mask, model.explain(graph)[0].edge_mask)
    assert groundtruth_metrics(explanation.edge_mask, graph.edge_mask.float(), "auroc") > 0.8
    masks = 1 - explanation.edge_mask, explanation.edge_mask
    changes = [float(logits(model, [graph], mask).argmax() != explanation.target) for mask in masks]
    assert list(fidelity(explainer, explanation)) == changes


def test_a_pyg_mask_acts_as_edge_weights(model, fresh):
    graph, mask = fresh[1], torch.rand(fresh[1].num_edges // 2).repeat(2)
    for network, x in ((model, graph.x), (model.predictor, featurised(model, graph))):
        explainer = Explainer(network, GNNExplainer(2), "model", MODEL_CONFIG, edge_mask_type="object")
        masked = explainer.get_masked_prediction(x, graph.edge_index, edge_mask=mask)
        torch.testing.assert_close(masked, network(x, graph.edge_index, edge_weight=mask))
        assert not torch.allclose(masked, network(x, graph.edge_index))
        assert explainer(x, graph.edge_index).edge_mask.std() > 0
    with pytest.raises(RuntimeError, match="shapes"):
        model.predictor(graph.x, graph.edge_index)


@pytest.mark.parametrize("classes", [1, 3])
def test_it_learns_values_and_several_classes(classes):
    graphs = random_graphs(150)
    for i, graph in enumerate(graphs):
        graph.x[:, 0] += 3 * (i % 3)
        graph.y = torch.tensor([i % 3]) if classes > 1 else torch.tensor([1000.0 + 50 * (i % 3)])
    model = RAGE(hidden_channels=WIDTH, refit_epochs=5, lr=0.01, inner_lr=0.01)
    data, trainer = GraphDataModule(graphs), quiet_trainer(max_epochs=10)
    trainer.fit(model, data)
    (scores,) = trainer.test(model, data, verbose=False)
    assert scores["test/accuracy"] > 0.85 if classes > 1 else scores["test/rmse"] < 20


def test_an_own_backbone_trains_and_must_be_supplied_again(tmp_path):
    graphs, model = random_graphs(40), RAGE(backbone=OwnBackbone, hidden_channels=WIDTH, refit_epochs=1)
    quiet_trainer(default_root_dir=tmp_path).fit(model, GraphDataModule(graphs))
    with pytest.raises(InputError, match="Supply it again"):
        load(tmp_path / "best.ckpt")
    again = load(tmp_path / "best.ckpt", backbone=OwnBackbone)
    assert torch.equal(again.explain(graphs)[0].prediction, model.explain(graphs)[0].prediction)


def test_a_backbone_that_ignores_influences_is_refused():
    with pytest.raises(InputError, match="ignores its edge weights"):
        fitted(RAGE(backbone=DeafBackbone), random_graphs(40))


def test_divergence_stops_with_a_message():
    with pytest.raises(InputError, match="non-finite"):
        fitted(
            RAGE(hidden_channels=WIDTH, inner_optimizer="sgd", inner_lr=1e30), random_graphs(40, classes=1)
        )


def test_steadiness_keeps_the_influences_when_edges_are_added():
    def correlation(weight):
        torch.manual_seed(0)
        model, data = RAGE(steadiness=weight, refit_epochs=0), GraphDataModule(name="ba_2motifs", count=400)
        quiet_trainer(max_epochs=15).fit(model, data)
        with torch.no_grad():
            return Trial(model.eval(), data, 60).stability()["pearson@8"]

    assert correlation(0.5) > correlation(0) + 0.1


@pytest.mark.parametrize("structure", ["counts", "degree", "none"])
def test_stray_edges_stay_in_their_graph_and_are_counted_as_given_ones_are(structure):
    raw, _ = pack(random_graphs(30))
    featuriser, graphs = Featuriser.fit(raw, torch.arange(20), structure, True, True)
    noisy, own = with_stray_edges(graphs)
    assert len(noisy.truth) > len(graphs.truth) and torch.equal(noisy.pairs[:, own], graphs.pairs)
    assert torch.equal(*noisy.batch[noisy.pairs])
    torch.testing.assert_close(featuriser.recounted(noisy).x, featuriser(noisy.with_(x=raw.x)).x)


def test_steadiness_does_not_ask_all_logits_to_move():
    """The budget would undo such a move, and the logits would grow without end."""
    featuriser, graphs = Featuriser.fit(pack(random_graphs(30))[0], torch.arange(20), "counts", True, True)
    explainer = EdgeExplainer(featuriser.inputs, "sum", WIDTH, 3)
    unsteadiness(explainer, featuriser, graphs, explainer(graphs) + 2).backward()
    last = explainer.mlp[-1]
    assert last.bias.grad.abs() < 1e-6 < last.weight.grad.abs().max()
