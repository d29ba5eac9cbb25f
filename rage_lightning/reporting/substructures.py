"""The fragments that recur in the explanations of molecules."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

import networkx as nx
from rdkit import Chem
from torch_geometric.explain import Explanation

RELIED_ON = 0.5
MAX_BONDS = 7
MIN_MOLECULES = 3


@dataclass
class Fragment:
    smiles: str
    members: list[int] = field(default_factory=list)  # positions among the given explanations
    bonds: list[list[int]] = field(default_factory=list)  # its atom pairs in the first member


def _groups(graph: nx.Graph) -> Iterable[nx.Graph]:
    """Each connected group of bonds. One too large to recur is split into its atoms' surroundings."""
    for atoms in nx.connected_components(graph):
        group = graph.subgraph(atoms)
        if group.number_of_edges() <= MAX_BONDS:
            yield group
        else:
            yield from (nx.Graph(group.edges(atom)) for atom in atoms if group.degree(atom) > 1)


def recurring(explanations: Iterable[Explanation]) -> list[Fragment]:
    """Groups of bonds with an influence above one half, by the number of molecules that have one."""
    found: dict[str, Fragment] = {}
    for position, explanation in enumerate(explanations):
        molecule, own = explanation.molecule, defaultdict[str, list[list[int]]](list)
        pairs = explanation.edge_index[:, explanation.edge_mask > RELIED_ON].T.tolist()
        for group in _groups(nx.Graph(pair for pair in pairs if molecule.GetBondBetweenAtoms(*pair))):
            bonds = [molecule.GetBondBetweenAtoms(a, b).GetIdx() for a, b in group.edges]
            part = Chem.PathToSubmol(molecule, bonds)
            own[Chem.MolToSmiles(part, isomericSmiles=False)] += map(list, group.edges)
        for smiles, own_pairs in own.items():
            found.setdefault(smiles, Fragment(smiles, bonds=own_pairs)).members.append(position)
    common = (fragment for fragment in found.values() if len(fragment.members) >= MIN_MOLECULES)
    return sorted(common, key=lambda fragment: -len(fragment.members))
