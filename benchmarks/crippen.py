"""RAGE's signed effects against each atom's known contribution to Crippen's logP.

python -m benchmarks.crippen CRIPPEN_CSV
"""

import argparse
import statistics
from pathlib import Path

import torch
from lightning import seed_everything
from rdkit import Chem
from rdkit.Chem import rdMolDescriptors

from benchmarks.measuring import quiet_trainer
from rage_lightning import RAGE, GraphDataModule
from rage_lightning.evaluation.effects import effects

SEEDS = (0, 1, 2)


def contributions(smiles: str) -> list[float]:
    """For each heavy atom, with its hydrogens."""
    molecule = Chem.AddHs(Chem.MolFromSmiles(smiles))
    own = [logp for logp, _ in rdMolDescriptors._CalcCrippenContribs(molecule)]
    return [
        own[atom.GetIdx()] + sum(own[h.GetIdx()] for h in atom.GetNeighbors() if h.GetAtomicNum() == 1)
        for atom in molecule.GetAtoms()
        if atom.GetAtomicNum() > 1
    ]


def correlation(table: Path, seed: int) -> float:
    """Pearson's r over all atoms of the test molecules."""
    seed_everything(seed, verbose=False)
    model, data = RAGE(), GraphDataModule(path=table, target="crippen_logp", split_column="split")
    quiet_trainer(model.default_epochs).fit(model, data)
    graphs = data.instances.take(data.part("test"))
    with torch.no_grad():
        influence = model.cpu().eval().infer(graphs).influence
        _, found = effects(model.predict_keeping, model.schema.labels.reported, graphs, influence)
    known = [c for smiles in data.corpus.table["smiles"].iloc[graphs.rows] for c in contributions(smiles)]
    return statistics.correlation(found[:, 0].tolist(), known)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=Path)
    found = [correlation(parser.parse_args().table, seed) for seed in SEEDS]
    print(f"r = {statistics.mean(found):.2f} ± {statistics.stdev(found):.2f}")


if __name__ == "__main__":
    main()
