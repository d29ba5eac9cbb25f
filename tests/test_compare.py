"""`compare`, through the real entry point."""

import os
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import pytest
import torch
import yaml
from sklearn.metrics import roc_auc_score

from rage_lightning import GraphDataModule, NodeDataModule
from rage_lightning.baselines import GCN, RandomExplainer
from rage_lightning.comparing import runner
from rage_lightning.comparing.catalogue import Recipe
from rage_lightning.comparing.cell import Cell
from rage_lightning.comparing.experiments import Trial
from rage_lightning.rage.module import RAGE
from tests.helpers import ROOT, WIDTH, motif_graphs, quiet_trainer, refusal, run, write

CONFIGS = [str(file.relative_to(ROOT)) for file in sorted(ROOT.glob("configs/compare/*.yaml"))]


@dataclass(eq=False, repr=False, kw_only=True)
class Faulty(GCN):
    def build(self):
        raise MemoryError if self.lr else RuntimeError("a <bug>")


def test_the_smoke_config_runs_every_method():
    run("compare", "--config", "configs/compare/smoke.yaml", "--output", "out")
    results = pd.read_csv("out/results.csv")
    assert set(results["status"]) <= {"ok", "capped"} and results["method"].nunique() == 26
    assert results.query("metric == 'explanation_auc'")["value"].between(0, 1).sum() == 17


@pytest.mark.parametrize("config", CONFIGS)
def test_every_cell_of_every_shipped_config_can_be_built(config, monkeypatch):
    cells = []
    monkeypatch.setattr(runner, "_run_all", lambda own, *_: cells.extend(own))
    run("compare", "--config", config, "--output", "out")
    assert (
        cells and all(cell.build() for cell in cells) and "interrupted" in Path("out/results.md").read_text()
    )


def test_failures_become_cells_and_finished_cells_are_not_run_again(capsys):
    methods = [
        {"name": "RAGE", "epochs": 1, "model": {"hidden_channels": WIDTH, "refit_epochs": 1}},
        {"name": "Mine", "class_path": f"{__name__}.Faulty", "model": {"lr": 0}},
        {"name": "Huge", "class_path": f"{__name__}.Faulty"},
    ]
    datasets = [{"name": "toy", "data": {"name": "demo", "count": 60}}]
    config = {
        "methods": methods,
        "datasets": datasets,
        "seeds": [0],
        "measure": ["faithfulness", "stability", "pictures"],
    }
    words = "compare", "--config", write("mine.yaml", yaml.safe_dump(config)), "--output", "out"
    run(*words)
    statuses = pd.read_csv("out/results.csv").groupby("method")["status"].first().to_dict()
    assert statuses == {"RAGE": "ok", "Mine": "failed: a <bug>", "Huge": "out of memory"}
    assert {"sufficiency.png", "pearson.png", "pictures_toy.png"} <= {
        file.name for file in Path("out").iterdir()
    }
    capsys.readouterr()
    run(*words, "--seeds", "[0,1]", "--only", "[RAGE]")
    assert [line for line in capsys.readouterr().out.splitlines() if "seed" in line] == [
        "toy, RAGE, seed 1: ok"
    ]
    assert "Unknown name 'GNN'" in refusal(*words, "--methods", "[GNN]")


def test_reproducibility_retrains_on_the_top_edges_with_the_same_split():
    model, data = RAGE(hidden_channels=WIDTH, refit_epochs=1), GraphDataModule(motif_graphs(60))
    quiet_trainer().fit(model, data)
    with torch.no_grad():
        reduced = dict(Trial(model.eval(), data, 60).explanations_as_data())[50]
    split = reduced.fit_schema().split
    assert all(sorted(split[part].tolist()) == sorted(data.part(part).tolist()) for part in split)
    assert torch.equal(reduced.instances.edge_counts, (data.instances.edge_counts + 1) // 2)
    assert torch.equal(reduced.instances.y, data.instances.y)


def test_an_overlay_is_read_as_fit_reads_it():
    overlay = write("fast.yaml", "model:\n  lr: 1e-2\ntrainer:\n  max_epochs: 3\n")
    recipe = Recipe("GCN", configs=[str(overlay)]).resolved()
    assert (recipe.model, recipe.epochs) == ({"lr": 0.01}, 3)


def test_a_cell_is_run_again_after_an_edit_of_its_data_but_not_after_a_move():
    def folder(file):
        return Cell("GCN", "a", 0, "GCN", {}, "GraphDataModule", {"path": str(file)}, 1, 1).folder(Path())

    file = write("assay.csv", "smiles,active\nCC,0\n")
    os.utime(file, (0, 0))
    before = folder(file)
    Path("moved").mkdir()
    file = file.rename("moved/assay.csv")
    assert folder(file) == before
    assert folder(write(file, "smiles,active\nCC,1\n")) != before


def test_a_node_tasks_prediction_scores_cover_nodes_that_are_not_explained():
    model, data = RandomExplainer(target_epochs=30), NodeDataModule(name="tree_cycles", instances=[511])
    quiet_trainer().fit(model, data)
    with torch.no_grad():
        test, out = data.schema.split["test"], model.eval().model.observe(data.instances.graph).out
        expected = roc_auc_score(data.labels_of(test), out[test, 0].diff())
        assert Trial(model, data, 60).prediction()["auc"] == pytest.approx(expected, abs=0.01)
