"""Every feature on a small input and on one ten times the usual size, with its peak memory.

python -m benchmarks.features [--only WORD ...]

Commands are timed as whole processes, start-up included. Each Python call gets a fresh process too.
"""

import argparse
import sys
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import networkx as nx
import pandas as pd
import torch
from rdkit import Chem
from torch_geometric.data import Data
from torch_geometric.datasets import TUDataset
from torch_geometric.explain import Explanation
from torch_geometric.loader import DataLoader
from torch_geometric.utils import from_networkx, from_smiles, to_undirected

from benchmarks import inputs
from benchmarks import reference_rage as reference
from benchmarks.measuring import Cost, peak_megabytes, quiet_trainer, run_command, timed
from rage_lightning import RAGE, GraphDataModule, RGExplainer
from rage_lightning.data.sources import read

SIZES = {"small": 400, "large": 40_000}  # graphs; Mutagenicity has 4,337
Call = Callable[[], object]


def reading(file: Path) -> Call:
    return partial(read, file)


def usual_reading(file: Path) -> Call:
    """What a PyG user would write."""
    if file.name == "TOY":
        return partial(TUDataset, file.parent, "TOY", force_reload=True)
    if file.suffix == ".sdf":
        return lambda: [from_smiles(Chem.MolToSmiles(m)) for m in Chem.SDMolSupplier(str(file))]
    if file.suffix == ".graphml":
        return lambda: list(map(from_networkx, nx.GraphMLReader()(path=file)))
    if file.is_dir():
        return lambda: [
            nx.from_pandas_edgelist(own) for _, own in pd.read_csv(file / "edges.csv").groupby("graph")
        ]
    return lambda: list(
        map(from_smiles, (pd.read_excel if file.suffix == ".xlsx" else pd.read_csv)(file)["smiles"])
    )


def explaining(make: Callable[[], RAGE | RGExplainer], shape: str, count: int) -> Call:
    model = make()
    quiet_trainer(1).fit(model, GraphDataModule(inputs.graphs("usual", 100)))
    return partial(model.explain, inputs.graphs(shape, count))


def usual_explaining(shape: str, count: int) -> Call:
    """RAGE's two passes on PyG's layers and loader, at our default width."""
    explainer, predictor = (
        reference.Explainer(4, 64).eval(),
        reference.Predictor("gcn", 4, 2, 64, True).eval(),
    )
    graphs = [Data(g.x, to_undirected(g.edge_index)) for g in inputs.graphs(shape, count)]

    @torch.no_grad()
    def explain() -> list[Explanation]:
        found = []
        for batch in DataLoader(graphs, 128):
            z = explainer(batch)
            out = predictor(batch.x, batch.edge_index, z, batch.batch)
            masks = z.split(batch.batch[batch.edge_index[0]].bincount().tolist())
            found += [
                Explanation(edge_mask=mask, prediction=own) for mask, own in zip(masks, out, strict=True)
            ]
        return found

    return explain


def _measure(prepare: Callable[[], Call]) -> Cost:
    call, seconds = prepare(), []
    megabytes = peak_megabytes(lambda: seconds.append(timed(call)))
    return Cost(seconds[0], megabytes)


def in_process(prepare: Callable[..., Call], *arguments: object) -> Cost:
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(_measure, partial(prepare, *arguments)).result()


def features(folder: Path, count: int) -> Iterator[tuple[str, Callable[[], Cost], Callable[[], Cost] | None]]:
    for name, write in inputs.WRITERS.items():
        yield (
            f"read {name}",
            lambda write=write: in_process(reading, write(folder, count)),
            None
            if name in ("faces", "tree of life")
            else lambda write=write: in_process(usual_reading, write(folder, count)),
        )
    for shape in inputs.SHAPES:
        ours = partial(RAGE, refit_epochs=0)
        yield (
            f"explain {shape}, RAGE",
            partial(in_process, explaining, ours, shape, count),
            partial(in_process, usual_explaining, shape, count),
        )
        ours = partial(RGExplainer, target_epochs=5, evaluator_epochs=2)
        yield f"explain {shape}, RG-Explainer", partial(in_process, explaining, ours, shape, count), None

    def command(*words: object) -> Callable[[], Cost]:
        return partial(run_command, sys.executable, "-m", "rage_lightning", *words)

    table = inputs.write_table(folder, count)
    fit = (
        "fit",
        "--data.path",
        table,
        "--data.target=active",
        "--trainer.max_epochs=1",
        "--trainer.default_root_dir",
    )
    for backbone in ("gcn", "gat", "gin"):
        yield (
            f"fit RAGE, {backbone}",
            command(*fit, folder / backbone, f"--model.backbone={backbone}", "--model.refit_epochs=1"),
            None,
        )
    yield (
        "fit RG-Explainer",
        command(*fit, folder / "rg", "--model=RGExplainer", "--model.target_epochs=1"),
        None,
    )
    for name, output in (("test", "out"), ("predict", "out"), ("report", "report.html")):
        yield (
            name,
            command(name, "--ckpt_path", folder / "gcn" / "best.ckpt", "--output", folder / output),
            None,
        )
    cells = "--methods=[{name: GCN, epochs: 1}, {name: GIN, epochs: 1}]", "--seeds=[0]"
    yield (
        "compare",
        command(
            "compare",
            *cells,
            f"--datasets=[{{name: a, data: {{path: {table}, target: active}}}}]",
            "--output",
            folder / "out",
        ),
        None,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", default=[""], help="test, predict and report need `gcn` too")
    only = parser.parse_args().only
    print("| Feature | Input | Seconds | MB | Baseline, s | Ratio |\n|---|---|---|---|---|---|")
    for size, count in SIZES.items():
        with tempfile.TemporaryDirectory() as scratch:
            for name, ours, usual in features(Path(scratch), count):
                if any(word in name for word in only):
                    cost, theirs = ours(), usual and usual().seconds
                    against = f"{theirs:.2f} | {theirs / cost.seconds:.1f}" if theirs else " | "
                    print(
                        f"| {name} | {size} | {cost.seconds:.2f} | {cost.megabytes:.0f} | {against} |",
                        flush=True,
                    )


if __name__ == "__main__":
    main()
