"""Kill `fit` at random moments, and compare each run's end with an uninterrupted one's.

python -m benchmarks.kills [--kills N]
"""

import argparse
import random
import tempfile
import time
from collections import Counter
from multiprocessing import get_context
from pathlib import Path

import torch

from rage_lightning.__main__ import main as rage_lightning
from rage_lightning.training.checkpoints import KEY, read_checkpoint

DATA = "--data.name=demo --data.count=100 --trainer.enable_progress_bar=false --trainer.max_epochs=4"
JOBS = {
    "RAGE": "--model.warmup_epochs=1 --model.refit_epochs=4",
    "RGExplainer": "--model.target_epochs=4 --model.evaluator_epochs=3 --model.listwise_epochs=2 "
    "--model.setwise_epochs=2 --model.locator_epochs=2 --model.updates_per_epoch=2 --model.max_nodes=5",
}


def fit(model: str, folder: Path, kill_after: float | None = None) -> tuple[float, bool]:
    """The seconds from the start of training, and whether it was killed."""
    context = get_context("forkserver")
    context.set_forkserver_preload(["rage_lightning.cli", "rage_lightning.baselines", "torch._dynamo"])
    words = f"fit --model={model} {DATA} {JOBS[model]} --trainer.default_root_dir={folder}".split()
    process = context.Process(target=rage_lightning, args=(words,))
    process.start()
    while process.is_alive() and not (folder / "config.yaml").exists():
        time.sleep(0.005)
    started = time.perf_counter()
    process.join(kill_after)
    process.kill()
    process.join()
    return time.perf_counter() - started, process.exitcode == -9


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=50)
    kills, outcomes = parser.parse_args().kills, Counter()
    random.seed(0)
    for model in JOBS:
        with tempfile.TemporaryDirectory() as scratch:
            seconds, _ = fit(model, whole := Path(scratch, "whole"))
            expected, done = read_checkpoint(whole / "best.ckpt")["state_dict"], 0
            while done < kills // 2:
                folder = Path(tempfile.mkdtemp(dir=scratch))
                if fit(model, folder, random.uniform(0, seconds))[1]:
                    last, done = folder / "last.ckpt", done + 1
                    phase = read_checkpoint(last)[KEY]["schedule"]["phase"] if last.exists() else 0
                    fit(model, folder)
                    found = read_checkpoint(folder / "best.ckpt")["state_dict"]
                    outcomes[model, phase, all(torch.equal(found[k], expected[k]) for k in expected)] += 1
    for (model, phase, same), count in sorted(outcomes.items()):
        print(f"{model}, killed in phase {phase}: {count} {'identical' if same else 'DIFFERENT'}")


if __name__ == "__main__":
    main()
