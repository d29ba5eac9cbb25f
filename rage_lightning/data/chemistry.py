"""RDKit molecules as graphs: one node per heavy atom, one edge per bond."""

from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np
import torch
from rdkit import Chem, rdBase
from rdkit.Chem import rdMolDescriptors
from rdkit.Chem.Scaffolds import MurckoScaffold

from rage_lightning.data.graphs import Graphs
from rage_lightning.errors import InputError

MAX_ATOMS = 2000
MAX_SMILES_LENGTH = 20_000
ELEMENTS = "C N O S F Cl Br I P B Si Se H Na K".split()  # noqa: SIM905
BOND_ORDERS = (1, 1.5, 2, 3)
RING_SIZES = (3, 4, 5, 6, 7)
WRITTEN_AT = "written_at"

_SMILES: Any = Chem.SmilesParserParams()
_SMILES.removeHs = _SMILES.sanitize = _SMILES.parseName = False


def parse_molecule(text: str) -> Chem.Mol:
    """From SMILES or a mol block. A ValueError says why the text is no usable molecule."""
    is_block = "\n" in text.strip()
    if not text.strip():
        raise ValueError("no structure is given")
    if not is_block and len(text) > MAX_SMILES_LENGTH:
        raise ValueError(f"the SMILES is longer than the limit of {MAX_SMILES_LENGTH} characters")
    molecule: Chem.Mol | None
    with rdBase.BlockLogs():
        if is_block:
            molecule = Chem.MolFromMolBlock(text, sanitize=False, removeHs=False)
        else:  # RDKit would stop at a foreign character, and return the molecule so far
            molecule = Chem.MolFromSmiles(text.strip(), _SMILES) if text.strip().isascii() else None
        if molecule is None:
            raise ValueError(f"not a valid {'mol block' if is_block else 'SMILES'}")
        if not 0 < molecule.GetNumAtoms() <= MAX_ATOMS:
            raise ValueError(f"{molecule.GetNumAtoms()} atoms, where 1 to {MAX_ATOMS} are allowed")
        Chem.SanitizeMol(molecule)
        return _without_hydrogens(molecule)


def _without_hydrogens(molecule: Chem.Mol) -> Chem.Mol:
    """Hydrogens count the same whether written out or not. Atoms remember their written place."""
    if molecule.GetNumHeavyAtoms() in (0, molecule.GetNumAtoms()):
        return molecule
    for atom in molecule.GetAtoms():
        atom.SetIntProp(WRITTEN_AT, atom.GetIdx())
    return Chem.RemoveAllHs(molecule)


def written_positions(molecule: Chem.Mol) -> Sequence[int]:
    if not molecule.GetAtomWithIdx(0).HasProp(WRITTEN_AT):
        return range(molecule.GetNumAtoms())
    return [atom.GetIntProp(WRITTEN_AT) for atom in molecule.GetAtoms()]


def atom_features(atom: Chem.Atom) -> list[float]:
    """Element, neighbours, hydrogens, charge and mass. Stereochemistry and isotopes are ignored."""
    symbol, charge = atom.GetSymbol(), atom.GetFormalCharge()
    return [
        *(symbol == element for element in ELEMENTS),
        symbol not in ELEMENTS,
        *(min(atom.GetDegree(), 4) == count for count in range(5)),
        *(min(atom.GetTotalNumHs(), 3) == count for count in range(4)),
        charge > 0,
        charge < 0,
        Chem.GetPeriodicTable().GetAtomicWeight(atom.GetAtomicNum()) / 100,
    ]


def pack_molecules(molecules: Sequence[Chem.Mol]) -> tuple[Graphs, np.ndarray]:
    """The graphs, and each atom's element.

    A call into RDKit per atom or bond would cost more than the model, so each molecule is read as
    whole arrays, and only one atom of each kind is looked at.
    """
    sizes = np.array([molecule.GetNumAtoms() for molecule in molecules])
    starts = sizes.cumsum() - sizes
    owner = np.repeat(np.arange(len(sizes)), sizes)
    kinds, cells, orders, rings, ring_starts = [], [], [], [], []
    for molecule, start in zip(molecules, starts, strict=True):
        kinds += rdMolDescriptors.GetConnectivityInvariants(molecule, False)
        matrix = Chem.GetAdjacencyMatrix(molecule, useBO=True).ravel()
        cells.append(matrix.nonzero()[0])
        orders.append(matrix[cells[-1]])
        own_rings = molecule.GetRingInfo().AtomRings()
        rings += own_rings
        ring_starts += [start] * len(own_rings)
    bond_owner = np.repeat(np.arange(len(sizes)), [len(own) for own in cells])
    ends = np.stack(np.divmod(np.concatenate(cells), sizes[bond_owner])) + starts[bond_owner]
    order = np.concatenate(orders)

    # The invariant counts hydrogens among the neighbours, and holds their number too.
    _, first, kind = np.unique(kinds, return_index=True, return_inverse=True)
    atoms = [molecules[owner[i]].GetAtomWithIdx(int(i - starts[owner[i]])) for i in first]
    own = np.array([atom_features(atom) for atom in atoms], dtype=np.float32)[kind]
    bond_type = order[:, None] == BOND_ORDERS
    has_bond = np.zeros((len(owner), len(BOND_ORDERS)), dtype=bool)
    has_bond[ends[0], bond_type.argmax(1)] = True
    in_ring, ring_bond = _ring_features(rings, ring_starts, ends, len(owner))
    graphs, _ = Graphs.from_edges(
        torch.from_numpy(np.hstack([own, has_bond[:, 1:], in_ring])),
        torch.from_numpy(ends),
        torch.from_numpy(sizes),
        torch.from_numpy(np.column_stack([bond_type, ring_bond])).float(),
    )
    return graphs, np.array([atom.GetSymbol() for atom in atoms])[kind]


def _ring_features(
    rings: list[tuple[int, ...]], starts: list[int], ends: np.ndarray, atoms: int
) -> tuple[np.ndarray, np.ndarray]:
    """For each atom the sizes of its rings (the last column is 8 or more), and each ring bond."""
    sizes = np.array([len(ring) for ring in rings], dtype=int)
    members = np.fromiter(chain.from_iterable(rings), int) + np.repeat(starts, sizes).astype(int)
    in_ring = np.zeros((atoms, len(RING_SIZES) + 1), dtype=bool)
    in_ring[members, np.searchsorted(RING_SIZES, sizes.repeat(sizes))] = True
    following = np.arange(len(members)) + 1
    following[sizes.cumsum() - 1] -= sizes
    around = np.sort([members, members[following]], 0)
    low, high = np.sort(ends, 0)
    return in_ring, np.isin(low * atoms + high, around[0] * atoms + around[1])


def matched_bonds(molecules: Sequence[Chem.Mol], graphs: Graphs, smarts: str) -> torch.Tensor:
    """(E,) whether each bond is part of a match of the pattern."""
    with rdBase.BlockLogs():
        pattern = Chem.MolFromSmarts(smarts)
    if pattern is None:
        raise InputError(f"--data.truth_smarts: {smarts!r} is not valid SMARTS.")
    bonds = [(bond.GetBeginAtomIdx(), bond.GetEndAtomIdx()) for bond in pattern.GetBonds()]
    atoms = len(graphs.x)
    keys = [
        (min(match[a], match[b]) + start) * atoms + max(match[a], match[b]) + start
        for molecule, start in zip(molecules, graphs.node_ptr.tolist(), strict=False)
        for match in molecule.GetSubstructMatches(pattern)
        for a, b in bonds
    ]
    return torch.isin(graphs.pairs[0] * atoms + graphs.pairs[1], torch.tensor(keys).long())


def scaffold(molecule: Chem.Mol) -> str:
    return MurckoScaffold.MurckoScaffoldSmiles(mol=molecule)


def assemble(elements: Sequence[str], pairs: torch.Tensor, orders: Sequence[int]) -> Chem.Mol:
    """A molecule for drawing, from a graph with its hydrogens as nodes and no charges."""
    molecule = Chem.RWMol()
    for element in elements:
        molecule.GetAtomWithIdx(molecule.AddAtom(Chem.Atom(element))).SetNoImplicit(True)
    for (a, b), order in zip(pairs.T.tolist(), orders, strict=True):
        molecule.AddBond(a, b, Chem.BondType.values[order])
    molecule.UpdatePropertyCache(strict=False)
    Chem.SanitizeMol(molecule, Chem.SANITIZE_SYMMRINGS | Chem.SANITIZE_SETAROMATICITY)
    return molecule.GetMol()
