"""The commands, through the real entry point."""

import json
import shutil
import subprocess
from pathlib import Path

import pandas as pd
import pytest
import torch
import yaml
from sklearn.metrics import mean_squared_error, roc_auc_score
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from rage_lightning import load
from rage_lightning.data.readers import molecules
from tests.files import write_club, write_faces, write_tree_of_life, write_tu
from tests.helpers import ROOT, SMALL, SMALL_RG, assay, command, refusal, run, write

RUN = ["--trainer.default_root_dir", "run"]
BEST = ["--ckpt_path", "run/best.ckpt"]
STAND_INS = {
    "mutagenicity": write_tu,
    "proteins": write_tu,
    "imdb_b": write_tu,
    "sunglasses": write_faces,
    "tree_of_life": write_tree_of_life,
}
COUNTS = {"demo": 40, "ba_2motifs": 40, "planted_clique": 20}
CONFIGS = [str(file.relative_to(ROOT)) for file in sorted(ROOT.glob("configs/r*/*.yaml"))]


def metrics(folder="run"):
    return json.loads(Path(folder, "metrics.json").read_text())


def fit_assay(*options, table=None):
    write("assay.csv", (assay() if table is None else table).to_csv(index=False))
    run("fit", "--data.path", "assay.csv", *RUN, *SMALL, *options or ("--data.target", "active"))


def outputs(folder="out"):
    return [pd.read_csv(f"{folder}/{name}.csv") for name in ("predictions", "edges", "nodes")]


@pytest.mark.parametrize("config", CONFIGS)
def test_every_shipped_config_fits_and_tests(config):
    name, data = Path(config).stem, []
    if name in STAND_INS:
        data = ["--data.path", STAND_INS[name]("data")]
    elif name in COUNTS:
        data = ["--data.count", COUNTS[name], "--data.split_seed", 1]
    run("fit", "--config", config, *data, *RUN, *(SMALL_RG if "/rg/" in config else SMALL))
    run("test", *BEST)
    scores = metrics()
    assert scores["test/rmse" if name == "tree_of_life" else "test/accuracy"] >= 0
    assert 0 < scores["test/sparsity"] < 1
    assert name in ("sunglasses", "tree_of_life") or 0 <= scores["test/explanation_auc"] <= 1


@pytest.mark.parametrize(
    ("overlay", "expected"), [("paper", {}), ("single", {"bilevel": False}), ("keep", {"reinit_every": None})]
)
def test_the_rage_overlays_reset_what_they_are_laid_over(overlay, expected):
    overlays = [f"--config=configs/rage/variants/{name}.yaml" for name in ("paper", overlay)]
    run(
        "fit",
        "--config",
        "configs/rage/demo.yaml",
        "--model.l1",
        5,
        *overlays,
        "--data.count",
        60,
        *RUN,
        *SMALL,
    )
    settings = load("run/best.ckpt").settings
    wanted = {"inner_steps": 20, "reinit_every": 1, "l1": 1e-3, "noise": 0, "bilevel": True} | expected
    assert {name: settings[name] for name in wanted} == wanted


@pytest.mark.parametrize("name", ["tree_cycles", "ba_2motifs"])
def test_the_rg_paper_overlay_runs_every_phase(name, capsys):
    configs = f"--config=configs/rg/{name}.yaml", "--config=configs/rg/variants/paper.yaml"
    lengths = [f"--model.{phase}_epochs=1" for phase in ("listwise", "setwise", "locator")]
    run("fit", *configs, *lengths, "--data.batch_size", 4, *RUN, *SMALL_RG)
    shown = capsys.readouterr().err
    assert all(phase in shown for phase in ("target", "list-wise", "set-wise", "main"))
    assert ("locator" in shown) == (name == "ba_2motifs") and "evaluator" not in shown


def test_the_run_folder_holds_config_curves_and_pictures(capsys):
    fit_assay()
    assert "120 of 120 rows" in capsys.readouterr().out
    assert yaml.safe_load(Path("run/config.yaml").read_text())["model"]["init_args"]["edge_share"] == 0.35
    tags = EventAccumulator("run/tensorboard").Reload().Tags()
    assert {"train/loss", "train/gradient_norm", "train/graphs_per_second", "val/auc"} <= set(tags["scalars"])
    assert tags["images"] and tags["histograms"]
    run("validate", *BEST)
    assert "val/sufficiency_random" in capsys.readouterr().out


def test_a_normal_run_prints_no_library_warning_and_help_imports_no_torch():
    write("assay.csv", assay().to_csv(index=False))
    words = command("fit", "--data.path", "assay.csv", "--data.target", "active", *SMALL)
    done = subprocess.run(words, capture_output=True, text=True, check=True)
    assert "warn" not in done.stderr.lower() and len(list(Path("checkpoints").glob("*/best.ckpt"))) == 1
    helped = subprocess.run(
        [words[0], "-X", "importtime", *words[1:3], "--help"], capture_output=True, text=True
    )
    assert "compare" in helped.stdout and "torch" not in helped.stderr


def test_predict_keeps_every_row_and_the_users_columns(monkeypatch):
    fit_assay()
    monkeypatch.setattr(molecules, "PIECE_ROWS", 2)
    smiles = ["CC[N+](=O)[O-]", "C1CC", "[H]OC([H])([H])C", "[Na+].[Cl-]", "", "C"]
    write("new.csv", pd.DataFrame({"prediction": ["=1+1", *"bcdef"], "smiles": smiles}).to_csv(index=False))
    run("predict", *BEST, "--data.path", "new.csv", "--output", "out")
    rows, edges, nodes = outputs()
    assert list(rows["row"]) == list(range(6)) and list(rows["input_prediction"]) == ["'=1+1", *"bcdef"]
    assert (
        list(rows["error"].notna())
        == list(rows["probability"].isna())
        == [False, True, False, False, True, False]
    )
    assert set(rows["prediction"].dropna()) <= {"yes", "no"} and "Cl Na" in rows["warning"][3]
    assert edges.query("row == 2")[["source", "target"]].to_numpy().tolist() == [[1, 2], [2, 5]]
    assert list(nodes.query("row == 3")["element"]) == ["Na", "Cl"]
    (explanation,) = load("run/best.ckpt").explain(smiles[0])
    assert rows["probability"][0] == pytest.approx(explanation.prediction.softmax(1)[0, 1].item(), abs=1e-5)
    assert list(edges.query("row == 0")["influence"]) == pytest.approx(
        explanation.edge_mask[:4].tolist(), abs=1e-5
    )


def test_scores_agree_with_scikit_learn_on_the_predictions():
    table = assay().assign(twice=lambda t: 2 * t["size"] + 1000.5, part=["train"] * 90 + ["test"] * 30)
    table.loc[::7, "twice"] = None
    fit_assay("--data.target", "[size,twice]", "--data.split_column", "part", table=table)
    run("test", *BEST)
    run("predict", *BEST, "--output", "out")
    rows = outputs()[0][90:].dropna(subset="twice")
    assert metrics()["test/mse_twice"] == pytest.approx(
        mean_squared_error(rows["twice"], rows["prediction_twice"]), 1e-3
    )
    assert rows["prediction_twice"].between(950, 1150).all() and "test/necessity_change" in metrics()


def test_an_effect_is_the_change_when_that_influence_is_zero():
    fit_assay("--data.target", "size")
    write("new.csv", "smiles\nCC(=O)OC\n")
    run("predict", *BEST, "--data.path", "new.csv", "--output", "out", "--effect", "true")
    model, (rows, edges, _) = load("run/best.ckpt"), outputs()
    graph = molecules.read_smiles(["CC(=O)OC"]).graphs
    for edge, keep in enumerate(1 - torch.eye(4)):
        without = model(graph.x, graph.edge_index, edge_attr=graph.edge_attr, edge_weight=keep.repeat(2))
        assert edges["effect"][edge] == pytest.approx(rows["prediction"][0] - without.item(), abs=1e-4)


def test_moved_data_is_accepted_and_changed_data_refused():
    fit_assay()
    run("test", *BEST)
    shutil.move("run", "elsewhere"), shutil.move("assay.csv", "moved.csv")
    before, moved = metrics("elsewhere"), ["--ckpt_path", "elsewhere/best.ckpt"]
    run("test", *moved, "--data.path", "moved.csv")
    assert metrics("elsewhere") == before
    write("other.csv", assay(150)[100:].to_csv(index=False))
    assert "differs" in refusal("test", *moved, "--data.path", "other.csv")
    run("test", *moved, "--data.path", "other.csv", "--output", "out")
    run("predict", *moved, "--data.path", "other.csv", "--output", "out")
    rows, trained = outputs()[0], load("elsewhere/best.ckpt").schema.split["train"]
    assert metrics("out")["test/auc"] == pytest.approx(
        roc_auc_score(rows["active"] == "yes", rows["probability"])
    )
    assert metrics("out")["test/overlap_with_training"] == (trained >= 100).sum()


@pytest.mark.parametrize("name", ["club", "club.graphml"])
def test_a_node_task_keeps_the_node_names(name):
    data = [f"--data.{option}={value}" for option, value in write_club(name).items()]
    run(
        "fit", "--model", "RGExplainer", "--data", "NodeDataModule", *data, "--model.hops", 2, *RUN, *SMALL_RG
    )
    run("predict", *BEST, "--output", "out", "--data.instances", "[<b>0,<b>33]")
    rows, edges, nodes = outputs()
    assert list(rows.dropna(subset="prediction")["row"]) == [0, 33] and set(edges["node"]) == {
        "<b>0",
        "<b>33",
    }
    assert list(nodes.query("step == 0")["node"]) == ["<b>0", "<b>33"]
    assert edges["source"].str.startswith("<b>").all() and edges["step"].min() == 1


def test_rg_explainer_explains_a_checkpoint_and_predicts_without_it():
    fit_assay()
    data = "--data.path", "assay.csv", "--trainer.default_root_dir", "rg"
    run("fit", "--model", "RGExplainer", "--model.target", "run/best.ckpt", *data, *SMALL_RG)
    write("new.csv", "smiles\nCC[N+](=O)[O-]\nC\n")
    run("predict", *BEST, "--data.path", "new.csv", "--output", "own")
    shutil.rmtree("run")
    run("predict", "--ckpt_path", "rg/best.ckpt", "--data.path", "new.csv", "--output", "out")
    assert list(outputs()[0]["probability"]) == pytest.approx(
        list(outputs("own")[0]["probability"]), abs=1e-5
    )


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("train", "not a command"),
        ("fit", "No data was given"),
        ("fit --config nowhere.yaml", "nowhere.yaml"),
        ("fit --data.path nowhere.csv", "nowhere.csv does not exist"),
        ("fit --data.name demo --model.edge_share 2", "--model.edge_share must be between"),
        ("fit --data.name demo --model.colour red", "colour"),
        ("fit --data.name demo --model.backbone gnn", "Unknown backbone"),
        ("fit --data.name demo --data.batch_size 1", "--data.batch_size"),
        ("fit --data.name demo --data.count 10", "only one class"),
        ("fit --data.name demo --trainer.precision bf16-mixed", "32-true"),
        ("fit --data NodeDataModule --data.name tree_grid", "--model RGExplainer"),
        ("test --ckpt_path nowhere.ckpt", "no checkpoint at nowhere.ckpt"),
        ("test", "ckpt_path"),
    ],
)
def test_a_mistake_gets_one_message(words, message):
    assert message in refusal(*words.split())
