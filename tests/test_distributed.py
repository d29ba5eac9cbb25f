"""Two real processes on the CPU."""

import json
import subprocess
from pathlib import Path

import pytest
import torch
from lightning import Callback

from rage_lightning import load
from rage_lightning.training import method
from tests.helpers import (
    SMALL,
    SMALL_RG,
    assay,
    command,
    run,
    same_weights,
    write,
)

TWO = ["--trainer.devices", 2, "--trainer.accelerator", "cpu"]
WATCHED = ["--trainer.callbacks+", f"{__name__}.Witness", "--trainer.default_root_dir", "run"]


class Witness(Callback):
    """Saves each rank's own and applied gradients, and its final weights."""

    def on_train_start(self, trainer, model):
        self.steps, average = [], method.average_in_place

        def watched(tensors, took_part):
            own = tensors[0].clone()
            average(tensors, took_part)
            self.steps.append((took_part, own, tensors[0].clone()))

        method.average_in_place = watched

    def on_train_end(self, trainer, model):
        torch.save((self.steps, model.state_dict()), f"rank{trainer.global_rank}.pt")


def in_two(*words):
    subprocess.run(command(*words, *TWO), check=True, timeout=240)


def check_ranks_agree():
    """Returns for each step how many different gradients the ranks brought."""
    (first, weights), (second, other_weights) = (torch.load(f"rank{rank}.pt") for rank in (0, 1))
    assert same_weights(weights, other_weights) and same_weights(weights, load("run/best.ckpt").state_dict())
    counts = []
    for step in zip(first, second, strict=True):
        own = [gradient for took_part, gradient, _ in step if took_part]
        for _, _, applied in step if own else ():
            torch.testing.assert_close(applied, torch.stack(own).mean(0))
        counts.append(len(torch.stack(own).unique(dim=0)) if own else 0)
    return counts


def test_rage_on_two_processes():
    """Batches of 3 and 4 graphs leave the second rank sometimes without a support set."""
    write("assay.csv", assay(63).to_csv(index=False))
    words = "fit", "--data.path", "assay.csv", "--data.target", "size", "--data.batch_size", 4, *SMALL
    in_two(*words, *WATCHED)
    assert {1, 2} <= set(check_ranks_agree())

    write("new.csv", assay(150).iloc[[i % 150 for i in range(4101)]].to_csv(index=False))
    for name in ("test", "predict"):
        given = name, "--ckpt_path", "run/best.ckpt", "--data.path", "new.csv", "--output"
        run(*given, "one")
        in_two(*given, "two")
    for file in ("metrics.json", "predictions.csv", "edges.csv", "nodes.csv"):
        assert Path("one", file).read_text() == Path("two", file).read_text()

    run(*words, "--trainer.default_root_dir", "run", "--trainer.max_epochs", 3)
    assert load("run/last.ckpt").schedule.after_main["schedule"]["epoch"] == 3


@pytest.mark.parametrize(
    "data",
    [
        ["--data.name", "demo", "--data.count", 61],
        ["--data", "NodeDataModule", "--data.name", "tree_cycles", "--data.instances", "[511]"],
    ],
)
def test_rg_explainer_on_two_processes(data):
    """With one node to explain, the second rank's shard is empty."""
    in_two("fit", "--model", "RGExplainer", *data, *SMALL_RG, "--model.listwise_epochs", 1, *WATCHED)
    assert (1 if "NodeDataModule" in data else 2) in check_ranks_agree()
    run("test", "--ckpt_path", "run/best.ckpt")
    assert json.loads(Path("run/metrics.json").read_text())["test/subgraph_nodes"] >= 2
