"""One outer step of RAGE (3 x 20, T = 20, exact gradient) against PyG with `higher`.

python -m benchmarks.rage_speed MUTAGENICITY_FOLDER [--threads N] [--device cuda]
"""

import argparse
import os
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import torch
from torch_geometric.data import Batch, Data

from benchmarks import reference_rage as reference
from benchmarks.measuring import peak_megabytes, run_command, side_by_side, timed
from rage_lightning.data.graphs import Graphs
from rage_lightning.data.readers.faces import grid_pairs
from rage_lightning.data.sources import read
from rage_lightning.nn.networks import GraphPredictor
from rage_lightning.nn.unroll import InnerState, unroll
from rage_lightning.rage.bilevel import support_loss
from rage_lightning.rage.influence import EdgeExplainer


def labelled(graphs: Graphs) -> Graphs:
    return graphs.with_(y=torch.randint(2, (len(graphs), 1)).float(), pair_attr=graphs.pair_attr[:, :0])


def grids(count: int, height: int = 60, width: int = 64) -> Graphs:
    pairs, nodes = grid_pairs(height, width), torch.tensor([height * width])
    return labelled(
        Graphs.concatenate(
            [Graphs.from_edges(torch.rand(int(nodes), 1), pairs, nodes)[0] for _ in range(count)]
        )
    )


def as_pyg(graphs: Graphs) -> list[Data]:
    singles = map(graphs.take, torch.arange(len(graphs)).split(1))
    return [Data(one.x, one.edge_index, y=one.y[0].long()) for one in singles]


def product_step(graphs: Graphs, backbone: str, steps: int = 20, device: str = "cpu") -> Callable[[], object]:
    graphs, inputs = graphs.to(device), graphs.x.size(1)
    explainer = EdgeExplainer(inputs, "gcn", 20, 3).to(device)
    predictor = GraphPredictor(inputs, 2, backbone).to(device)
    optimizer = torch.optim.Adam(explainer.parameters(), 1e-3, fused=True)

    def step() -> float:
        predictor.reset_parameters()
        start, z = InnerState.fresh(predictor.stack.flatten()), explainer(graphs).sigmoid()
        solve = partial(unroll, start, steps=steps, optimizer="adam", lr=1e-3, l2=1e-3)
        return descend(support_loss(predictor, graphs, z, 2, solve)[0] + 1e-3 * z.mean(), optimizer)

    return step


def reference_step(
    graphs: Graphs, backbone: str, steps: int = 20, device: str = "cpu"
) -> Callable[[], object]:
    batch, inputs = Batch.from_data_list(as_pyg(graphs)).to(device), graphs.x.size(1)
    explainer = reference.Explainer(inputs).to(device)
    optimizer = torch.optim.Adam(explainer.parameters(), 1e-3)

    def step() -> float:
        predictor = reference.Predictor(backbone, inputs, 2).to(device)
        return descend(reference.outer_loss(explainer, predictor, batch, steps), optimizer)

    return step


def descend(loss: torch.Tensor, optimizer: torch.optim.Optimizer) -> float:
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    return loss.item()  # waits for a GPU


def memory(make: Callable[..., Callable[[], object]], steps: int) -> float:
    make(grids(2, 4, 4), "gcn", 1)()  # loads the libraries and kernels
    return peak_megabytes(make(grids(16), "gcn", steps))


def epoch_seconds(folder: Path, *options: str) -> float:
    """Of the `paper` recipe at 64 + 64 graphs through the command line, validation and saving included."""
    paper = "--config=configs/rage/variants/paper.yaml", "--data.batch_size=128", "--model.refit_epochs=0"
    seconds = []
    for epochs in (1, 11):
        with tempfile.TemporaryDirectory() as run:
            words = (
                f"--data.path={folder}",
                f"--trainer.max_epochs={epochs}",
                f"--trainer.default_root_dir={run}",
            )
            seconds.append(
                run_command(sys.executable, "-m", "rage_lightning", "fit", *paper, *words, *options).seconds
            )
    return (seconds[1] - seconds[0]) / 10


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mutagenicity", type=Path)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args()
    torch.set_num_threads(options.threads)
    os.environ["OMP_NUM_THREADS"] = str(options.threads)
    torch.manual_seed(0)
    molecules = labelled(read(options.mutagenicity).graphs)
    order = torch.randperm(len(molecules))
    batches = {f"{n} + {n} molecules": molecules.take(order[: 2 * n]) for n in (32, 64, 256, 512)}
    batches["8 + 8 grids"] = grids(16)

    print("| Batch | Backbone | Reference, ms | Ours, ms | Ratio |\n|---|---|---|---|---|")
    for name, graphs in batches.items():
        for backbone in ("gcn", "gat", "gin"):
            steps = [make(graphs, backbone, device=options.device) for make in (reference_step, product_step)]
            theirs, ours = side_by_side(steps, seconds=2)
            print(
                f"| {name} | {backbone} | {theirs * 1e3:.0f} | {ours * 1e3:.0f} | {theirs / ours:.1f} |",
                flush=True,
            )

    epoch = partial(epoch_seconds, options.mutagenicity, f"--trainer.accelerator={options.device}")
    training_steps = [
        reference_step(molecules.take(part), "gcn", device=options.device) for part in order[:3469].split(128)
    ]
    theirs = timed(lambda: [step() for step in training_steps])
    print(f"\nAn epoch: reference {theirs:.2f} s (its steps alone), ours {epoch():.2f} s", flush=True)
    wide = "--data.batch_size=512"
    print(f"At 512 graphs: one process {epoch(wide):.2f} s, two {epoch(wide, '--trainer.devices=2'):.2f} s")

    print("\n| T | Reference, MB | Ours, MB |\n|---|---|---|")
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        for length in (5, 20):
            theirs, ours = pool.map(memory, (reference_step, product_step), (length, length))
            print(f"| {length} | {theirs:.0f} | {ours:.0f} |", flush=True)


if __name__ == "__main__":
    main()
