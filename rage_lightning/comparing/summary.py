"""A comparison's results as Markdown tables and figures."""

import re
from pathlib import Path

import pandas as pd
from matplotlib import colormaps
from matplotlib.figure import Figure
from PIL import Image
from scipy.stats import ttest_rel

from rage_lightning.reporting.outputs import to_csv
from rage_lightning.training.checkpoints import write_atomically

Published = dict[str, dict[str, dict[str, float]]]
KEYS = ["method", "dataset", "metric"]
MAX_TABULATED_POINTS = 8


def paired_p(a: pd.Series, b: pd.Series) -> float | None:
    """For values indexed by seed. It needs two seeds in common, and differences that vary."""
    a, b = a.dropna().align(b.dropna(), join="inner")
    return float(ttest_rel(a, b).pvalue) if len(a) > 1 and (a - b).std() > 1e-12 else None


def _escaped(text: object) -> str:
    return re.sub(r"([\\`*_\[\]<>|&])", r"\\\1", " ".join(str(text).split()))


def _entry(own: pd.DataFrame, first: pd.DataFrame | None, runs: pd.DataFrame) -> str:
    """No p-value is given where a time cap, and not the method, may have decided."""
    values = own.set_index("seed")["value"].dropna()
    if values.empty:
        failures = runs["status"][~runs["status"].isin(["ok", "capped"])]
        return _escaped(failures.iloc[0].partition(":")[0]) if len(failures) else "n/a"
    digits = 3 if values.abs().max() < 10 else 0
    text = f"{values.mean():.{digits}f}" + f" ± {values.std():.{digits}f}" * (len(values) > 1)
    if len(values) < runs["seed"].nunique():
        text += f" (n={len(values)})"
    if (own["status"] == "capped").any():
        return f"{text} †"
    if first is not None and not (first["status"] == "capped").any():
        p = paired_p(values, first.set_index("seed")["value"])
        text += "" if p is None else f" (p={p:.2g})"
    return text


def table(results: pd.DataFrame, metric: str, published: Published) -> str:
    methods, datasets = results["method"].unique(), results["dataset"].unique()
    lines = ["| Method | " + " | ".join(map(_escaped, datasets)) + " |", "|---" * (1 + len(datasets)) + "|"]
    for method in methods:
        entries = []
        for dataset in datasets:
            column = results[results["dataset"] == dataset]
            own, first = (
                column[(column["method"] == m) & (column["metric"] == metric)] for m in (method, methods[0])
            )
            entry = _entry(own, None if method == methods[0] else first, column[column["method"] == method])
            known = published.get(metric, {}).get(method, {}).get(dataset)
            entries.append(entry if known is None else f"{entry} [{known:.3f}]")
        lines.append(f"| {_escaped(method)} | {' | '.join(entries)} |")
    return "\n".join(lines)


def curves(results: pd.DataFrame) -> pd.DataFrame:
    """The rows in which a method, data set or metric ends in `@x`, with that x as a column."""
    parts = []
    for key in KEYS:
        split = results[key].str.extract(r"^(.*)@([\d.]+)$")
        parts.append(
            results.assign(**{key: split[0]}, x=split[1].astype(float), along=key).dropna(
                subset=["x", "value"]
            )
        )
    found = pd.concat(parts)
    return found[(found["along"] == "metric") | found["metric"].isin(["auc", "rmse", "explanation_auc"])]


X_LABELS = {
    "sufficiency": "edges kept",
    "necessity": "edges removed",
    "reproducibility": "% of edges kept",
    "cosine_distance": "edges added",
    "pearson": "edges added",
    "train_loss": "epoch",
    "val_loss": "epoch",
}


def _plot(points: pd.DataFrame, metric: str, methods: list[str]) -> Figure:
    panels = list(points.groupby("dataset", sort=False))
    figure = Figure((1.8 + 3.4 * len(panels), 3.2), layout="constrained")
    handles, capped = {}, set(points["method"][points["status"] == "capped"])
    for axes, (dataset, own) in zip(figure.subplots(1, len(panels), squeeze=False)[0], panels, strict=True):
        for method, line in own.groupby("method", sort=False):
            by_x, number = line.groupby("x")["value"], methods.index(str(method))
            mean, spread, colour = (by_x.mean(), by_x.std().fillna(0), colormaps["tab10"](number % 10))
            style = {"marker": "os"[number // 10 % 2] if len(mean) < 20 else "", "markersize": 4}
            label = f"{method}{' †' * (method in capped)}"
            (handles[label],) = axes.plot(mean.index, mean, color=colour, **style)
            axes.fill_between(mean.index, mean - spread, mean + spread, color=colour, alpha=0.12, linewidth=0)
        along = {"method": "share of instances trained on", "dataset": "edges added"}.get(
            own["along"].iloc[0]
        )
        axes.set(xlabel=along or X_LABELS.get(metric, ""), ylabel=metric.replace("_", " "))
        axes.set_title(str(dataset), parse_math=False)
    figure.legend(
        handles.values(),
        [label.replace("$", r"\$") for label in handles],
        loc="outside right center",
        fontsize=8,
        frameon=False,
    )
    return figure


def write(results: pd.DataFrame, folder: Path, seconds: float, published: Published) -> None:
    write_atomically(folder / "results.csv", to_csv(results).encode())
    seeds = ", ".join(map(str, results["seed"].unique()))
    parts = [
        "# Results",
        f"Mean ± standard deviation over seeds {seeds}, on the test split. p is from a paired t-test against "
        f"the first row. † marks a cell that reached the time cap of {seconds:g} s. "
        "Published figures are in [ ].",
    ]
    metrics = pd.Series(results["metric"].unique())
    family = metrics.str.partition("@")[0]
    for metric in metrics[family.map(family.value_counts()) <= MAX_TABULATED_POINTS]:
        if metric != "run" and results["value"][results["metric"] == metric].notna().any():
            parts += [f"## {_escaped(metric)}", table(results, metric, published)]
    points = curves(results)
    for name, own in points.groupby("metric", sort=False):
        file = re.sub(r"\W", "_", str(name)) + ".png"
        _plot(own, str(name), list(points["method"].unique())).savefig(folder / file, dpi=110)
        parts.append(f"![{_escaped(name)}]({file})")
    failed = results[results["metric"] == "run"]
    if len(failed):
        lines = (
            f"- {_escaped(f'{r.method}, {r.dataset}, seed {r.seed}: {r.status}')}"
            for r in failed.itertuples()
        )
        parts += ["## Cells without a result", "\n".join(lines)]
    write_atomically(folder / "results.md", ("\n\n".join(parts) + "\n").encode())


def gather_pictures(folders: dict[tuple[str, str], Path], output: Path) -> None:
    """One sheet for each data set, with a column for each method."""
    found = {key: files for key, folder in folders.items() if (files := sorted(folder.glob("*.png")))}
    for dataset in dict.fromkeys(dataset for dataset, _ in found):
        columns = {method: files for (own, method), files in found.items() if own == dataset}
        rows = max(map(len, columns.values()))
        figure = Figure((3 * len(columns), 2.3 * rows + 0.3), layout="constrained")
        grid = figure.subplots(rows, len(columns), squeeze=False)
        for column, (method, files) in zip(grid.T, columns.items(), strict=True):
            column[0].set_title(method, parse_math=False)
            for axes, file in zip(column, files, strict=False):
                axes.imshow(Image.open(file))
            for axes in column:
                axes.set_axis_off()
        figure.savefig(output / ("pictures_" + re.sub(r"\W", "_", dataset) + ".png"), dpi=110)
