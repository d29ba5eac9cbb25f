"""Our defaults against Chemprop's, on the same splits, from the command line.

python -m benchmarks.peer_chemprop MOLECULE_FOLDER CHEMPROP_EXECUTABLE [--seeds N]

Row i is in the test split if i % 10 == 9, and in validation if i % 10 == 8.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import pandas as pd
from rdkit import Chem, rdBase
from sklearn.metrics import roc_auc_score, root_mean_squared_error

from benchmarks.measuring import run_command

TASKS = {
    "delaney-processed.csv": ("measured log solubility in mols per litre", "regression"),
    "BBBP.csv": ("p_np", "classification"),
}
OURS = sys.executable, "-m", "rage_lightning"
PREDICTED = 100_000


def with_split(file: Path, target: str) -> pd.DataFrame:
    table = pd.read_csv(file).rename(columns={target: "y"})[["smiles", "y"]]
    table["split"] = (table.index % 10).map({8: "val", 9: "test"}).fillna("train")
    with rdBase.BlockLogs():  # Chemprop stops at an unreadable molecule
        return table[table["smiles"].map(Chem.MolFromSmiles).notna()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("chemprop")
    parser.add_argument("--seeds", type=int, default=3)
    options, rows = parser.parse_args(), []
    with tempfile.TemporaryDirectory() as scratch:
        for name, (target, task) in TASKS.items():
            table, file = with_split(options.folder / name, target), Path(scratch, name)
            table.to_csv(file, index=False)
            is_test = (table["split"] == "test").to_numpy()
            score = root_mean_squared_error if task == "regression" else roc_auc_score
            for seed in range(options.seeds):
                ours, theirs = (Path(scratch, f"{who}-{task}-{seed}") for who in ("ours", "theirs"))
                data = f"--data.path={file}", "--data.target=y", "--data.split_column=split"
                fit = run_command(
                    *OURS, "fit", *data, f"--seed_everything={seed}", f"--trainer.default_root_dir={ours}"
                )
                run_command(*OURS, "predict", "--ckpt_path", ours / "best.ckpt", "--output", ours)
                found = pd.read_csv(ours / "predictions.csv")[
                    "prediction" if task == "regression" else "probability"
                ]
                rows.append((name, "ours", score(table["y"][is_test], found[is_test]), fit.seconds))
                columns = "--target-columns", "y", "--splits-column", "split", "-s", "smiles"
                fit = run_command(
                    options.chemprop,
                    "train",
                    "-i",
                    file,
                    "-t",
                    task,
                    *columns,
                    "--pytorch-seed",
                    seed,
                    "-o",
                    theirs,
                )
                found = pd.read_csv(theirs / "model_0" / "test_predictions.csv")["y"]
                rows.append((name, "Chemprop", score(table["y"][is_test], found), fit.seconds))
        results = pd.DataFrame(rows, columns=["data", "tool", "score", "seconds"])
        print(results.groupby(["data", "tool"]).agg(["mean", "std"]).round(3), flush=True)

        many = Path(scratch, "many.csv")
        pd.read_csv(options.folder / "benzene.csv")["smiles"].sample(
            PREDICTED, replace=True, random_state=0
        ).to_csv(many, index=False)
        print(
            "ours",
            run_command(
                *OURS, "predict", "--ckpt_path", ours / "best.ckpt", "--data.path", many, "--output", ours
            ),
        )
        print(
            "Chemprop",
            run_command(
                options.chemprop, "predict", "-i", many, "--model-paths", theirs / "model_0" / "best.pt"
            ),
        )


if __name__ == "__main__":
    main()
