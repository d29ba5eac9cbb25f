"""`compare`: every cell in a process of its own, and finished cells never again."""

import multiprocessing
import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from rage_lightning.comparing import summary
from rage_lightning.comparing.catalogue import DataSet, Recipe, find_class
from rage_lightning.comparing.cell import Cell, Measurement
from rage_lightning.errors import InputError
from rage_lightning.training.posthoc import PostHoc
from rage_lightning.training.run_folder import lock_run_folder

USABLE = ("ok", "capped")
# The cap ends work only between epochs or batches. A cell that overruns it this many times is killed.
HARD_LIMIT, START_UP_SECONDS = 15, 120


def _run_all(cells: list[Cell], output: Path, processes: int) -> None:
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([Cell.__module__, "torch._dynamo"])

    def run(cell: Cell) -> None:
        threads = max(1, int(os.environ.get("OMP_NUM_THREADS") or (os.cpu_count() or 1) // processes))
        process = context.Process(target=cell.run, args=(output, threads), daemon=True)
        process.start()
        process.join(HARD_LIMIT * cell.seconds + START_UP_SECONDS)
        if process.is_alive():
            process.kill()
            cell.write(output, {}, "too slow")
        elif process.exitcode == -9:  # the system's answer to a lack of memory
            cell.write(output, {}, "out of memory")
        status = (cell.result(output) or {"status": "interrupted"})["status"]
        print(f"{cell.dataset}, {cell.method}, seed {cell.seed}: {status}", flush=True)

    pool = ThreadPoolExecutor(processes)
    try:
        waiting = [
            cell for cell in cells if (cell.result(output) or {}).get("status") not in (*USABLE, "too slow")
        ]
        list(pool.map(run, waiting))
    finally:
        pool.shutdown(cancel_futures=True)


def _table(cells: list[Cell], output: Path) -> pd.DataFrame:
    rows: list[tuple[Any, ...]] = []
    for cell in cells:
        result = cell.result(output) or {"status": "interrupted", "scores": {}}
        scores = result["scores"] or {"run": None}
        rows += [(cell.method, cell.dataset, cell.seed, *score, result["status"]) for score in scores.items()]
    return pd.DataFrame(rows, columns=["method", "dataset", "seed", "metric", "value", "status"])


def compare(
    output: str,
    methods: list[str | Recipe],
    datasets: list[DataSet],
    seeds: list[int] = [0, 1, 2],  # noqa: B006
    measure: list[Measurement] = ["prediction"],  # noqa: B006
    seconds: float = 3600,
    processes: int = 2,
    accelerator: str = "auto",
    data_root: str | None = None,
    target: dict[str, Any] | None = None,
    published: dict[str, dict[str, dict[str, float]]] | None = None,
    only: list[str] | None = None,
) -> None:
    """Run methods x data sets x seeds on the same splits. Run it again to carry on.

    Args:
        output: The folder for results.csv, results.md and the figures.
        methods: Names, or recipes. The t-tests compare each with the first.
        datasets: Each with a `name` and its `data` options.
        seeds: Of the models. The splits stay the same.
        measure: What to measure on each trained model.
        seconds: The time cap on each training, and on each pass of explaining.
        processes: How many cells run at once.
        accelerator: As for the Trainer. Each cell uses one device.
        data_root: A folder with copies of the named data sets, to use instead of downloads.
        target: Options of the GNN that the post-hoc explainers share, such as `target_backbone`.
        published: Figures to show beside ours, by metric, method and data set.
        only: Names of methods or data sets to restrict the run to.
    """
    folder, root = Path(output), Path(data_root) if data_root else None
    if root is not None and not root.is_dir():
        raise InputError(f"--data_root: {root} is not a folder.")
    recipes = [(Recipe(method) if isinstance(method, str) else method).resolved() for method in methods]
    names = [recipe.name for recipe in recipes] + [dataset.name for dataset in datasets]
    if processes < 1 or not seeds or len(set(names)) < len(names):
        raise InputError(
            "A comparison needs a process, a seed, and a distinct name for each method and data set."
        )
    if unknown := set(only or ()) - set(names):
        raise InputError(f"--only: the config has no {unknown.pop()!r}.")
    recipes = [recipe for recipe in recipes if recipe.name in (only or ())] or recipes
    datasets = [dataset for dataset in datasets if dataset.name in (only or ())] or datasets
    cells, targets = [], {}
    for seed in dict.fromkeys(seeds):
        for dataset in datasets:
            data = dataset.located(root)
            shared = Cell(
                "target",
                dataset.name,
                seed,
                "RandomExplainer",
                target or {},
                dataset.class_path,
                data,
                1,
                seconds,
                [],
                accelerator,
            )
            for recipe in recipes:
                model, class_path = (
                    recipe.model | dataset.methods.get(recipe.name.partition("@")[0], {}),
                    str(recipe.class_path),
                )
                epochs = model.pop("epochs", recipe.epochs)
                if issubclass(find_class(class_path), PostHoc) and "target" not in model:
                    model["target"] = shared.checkpoint(folder)
                    targets[dataset.name, seed] = shared
                own = {
                    "model_class": class_path,
                    "model": model,
                    "data": recipe.data | data,
                    "epochs": epochs,
                }
                cells.append(replace(shared, method=recipe.name, measure=list(measure), **own))
                cells[-1].build()  # a mistake in the config is reported before any work
    with lock_run_folder(folder, option="--output"):
        _run_all(list(targets.values()), folder, processes)
        _run_all(cells, folder, processes)
        summary.write(_table(cells, folder), folder, seconds, published or {})
        summary.gather_pictures(
            {(cell.dataset, cell.method): cell.folder(folder) for cell in cells if cell.seed == seeds[0]},
            folder,
        )
    print(f"Wrote results.csv, results.md and the figures to {folder}")
