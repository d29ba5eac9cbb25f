"""The metrics, against scikit-learn, SciPy and worked examples."""

import pandas as pd
import pytest
import torch
from scipy import stats
from scipy.spatial.distance import cosine
from sklearn import metrics
from torch_geometric.data import Data

from rage_lightning.comparing.summary import paired_p, table
from rage_lightning.data.generators import add_random_edges
from rage_lightning.data.labels import Labels
from rage_lightning.data.readers.pyg import pack
from rage_lightning.evaluation.faithfulness import (
    ablations,
    faithfulness_scores,
    health_warnings,
    shuffled_edges,
    top_edges,
)
from rage_lightning.evaluation.scores import explanation_auc, prediction_scores
from rage_lightning.evaluation.stability import on_clean_edges, similarities

BINARY = Labels(["y"], [["a", "b"]], [0])


def paths(*lengths):
    edges = [torch.stack([torch.arange(n), torch.arange(n) + 1]) for n in lengths]
    return pack([Data(torch.ones(own.size(1) + 1, 1), own) for own in edges])[0]


def test_binary_scores_follow_the_positive_class_and_survive_large_logits():
    out, y = torch.randn(200, 1, 2) * 100, torch.randint(2, (200, 1)).float()
    scores, margin, positive = prediction_scores(out, y, BINARY), out[:, 0, 0] - out[:, 0, 1], y[:, 0] == 0
    assert scores["auc"] == pytest.approx(metrics.roc_auc_score(positive, margin))
    assert scores["ap"] == pytest.approx(metrics.average_precision_score(positive, margin))
    assert scores["accuracy"] == pytest.approx(metrics.accuracy_score(positive, margin > 0))


def test_several_classes_and_values():
    out, y = torch.randn(90, 1, 3), torch.randint(3, (90, 1)).float()
    found = prediction_scores(out, y, Labels(["y"], [list("abc")], [-1]))["auc"]
    assert found == pytest.approx(metrics.roc_auc_score(y[:, 0], out[:, 0].softmax(1), multi_class="ovr"))
    assert prediction_scores(out[..., :1], y, Labels(["y"]))["r2"] == pytest.approx(
        metrics.r2_score(y, out[..., 0])
    )


def test_an_undefined_score_is_none():
    assert prediction_scores(torch.randn(5, 1, 2), torch.ones(5, 1), BINARY)["auc"] is None


def test_explanation_auc_pools_the_instances_that_have_a_true_edge():
    score, truth = torch.tensor([0.9, 0.5, 1.0, 1.0, 0.4, 0.1]), torch.tensor([1, 0, 0, 0, 1, 0]).bool()
    assert explanation_auc(score, truth, torch.tensor([2, 2, 2])) == 0.75


def test_ties_never_enlarge_an_explanation():
    graphs = paths(5, 2)
    top = top_edges(
        torch.tensor([0.0, 0, 0, 1, 0, 0, 0]), graphs, torch.tensor([3, 3]), shuffled_edges(graphs)
    )
    assert top[3] and graphs.edge_graph[top].bincount().tolist() == [3, 2]


def test_sufficiency_and_necessity():
    """The model predicts b if a graph has its first edge. One of the two explanations finds that."""
    graphs = paths(5, 5)

    def predict(keep):
        return torch.stack([~keep[[0, 5]], keep[[0, 5]]], 1).float()[:, None]

    results = ablations(predict, torch.eye(5)[[0, 1]].flatten(), graphs)
    results |= {"out": predict(torch.ones(10).bool()), "y": torch.tensor([[0.0], [1.0]])}
    scores = faithfulness_scores(results, BINARY)
    assert (scores["sufficiency"], scores["necessity"], scores["no_edges_change"]) == (0.5, 0.5, 1)
    assert health_warnings({"test/necessity": 0.1, "test/necessity_random": 0.2})


def test_stability_compares_the_clean_edges_graph_by_graph():
    clean = paths(6, 8)
    noisy, a = add_random_edges(clean, 3, seed=0), torch.rand(14)
    on_noisy = torch.rand(20)
    b = on_clean_edges(on_noisy, noisy, clean)
    assert torch.equal(b, on_noisy[noisy.pairs.diff(dim=0)[0] == 1])
    halves = [(a[part], b[part]) for part in (slice(6), slice(6, 14))]
    expected = sum(cosine(*h) for h in halves) / 2, sum(stats.pearsonr(*h)[0] for h in halves) / 2
    assert similarities(a, b, clean) == pytest.approx(expected, abs=1e-5)
    assert similarities(torch.ones(14), b, clean)[1] is None


def test_the_table_pairs_by_seed_and_claims_nothing_over_a_capped_cell():
    a, b = pd.Series([0.9, 0.8, 0.7]), pd.Series([0.5, 0.7, 0.8], [2, 1, 0])
    assert paired_p(a, b) == pytest.approx(stats.ttest_rel([0.9, 0.8, 0.7], [0.8, 0.7, 0.5]).pvalue)
    runs = ("A", a, "ok"), ("B", b, "ok"), ("C|", b, "capped")
    rows = [
        (name, "set", seed, "auc", value, status) for name, own, status in runs for seed, value in own.items()
    ]
    results = pd.DataFrame(rows, columns=["method", "dataset", "seed", "metric", "value", "status"])
    assert table(results, "auc", {"auc": {"A": {"set": 0.75}}}).splitlines()[2:] == [
        "| A | 0.800 ± 0.100 [0.750] |",
        "| B | 0.667 ± 0.153 (p=0.057) |",
        r"| C\| | 0.667 ± 0.153 † |",
    ]
