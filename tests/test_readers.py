"""Files as people save them give the same graphs and labels as clean ones, or a clear message."""

import gzip
import tarfile
import zipfile
from pathlib import Path

import networkx as nx
import numpy as np
import pytest
import torch
from rdkit import Chem
from torch_geometric.datasets import TUDataset

from rage_lightning import GraphDataModule, InputError, NodeDataModule
from rage_lightning.data import downloads, generators
from rage_lightning.data.chemistry import atom_features, scaffold
from rage_lightning.data.graphs import Graphs
from rage_lightning.data.readers.molecules import read_smiles
from rage_lightning.data.sources import read
from rage_lightning.data.structure import structural_features
from tests.files import write_club, write_faces, write_tree_of_life, write_tu
from tests.helpers import assay, write

SAVED_AS = {
    "semicolons.csv": lambda table: table.to_csv(index=False, sep=";"),
    "tabs.tsv": lambda table: table.to_csv(index=False, sep="\t"),
    "windows.CSV": lambda table: "\ufeff" + table.to_csv(index=False, lineterminator="\r\n"),
    "title.csv": lambda table: "Screen of March,,,\n\n" + table.to_csv(index=False),
    "empty_rows.csv": lambda table: table.to_csv(index=False).replace("\nm1", "\n,,,\n\nm1"),
    "capitals.csv": lambda table: table.rename(columns=str.upper).to_csv(index=False).replace("yes", " YES"),
    "quoted.csv": lambda table: table.to_csv(index=False, quoting=1),
    "renamed.csv": lambda table: table.rename(columns={"smiles": "structure"}).to_csv(index=False),
}


def prepared(path, target="active", **options):
    data = GraphDataModule(path=path, target=target, **options)
    data.fit_schema()
    return data


def saved(table):
    return write("clean.csv", table.to_csv(index=False))


def save_sdf(table, path):
    with Chem.SDWriter(str(path)) as writer:
        for row in table.itertuples():
            molecule = Chem.AddHs(Chem.MolFromSmiles(row.smiles))
            molecule.SetProp("active", row.active)
            writer.write(molecule)


@pytest.mark.parametrize("name", [*SAVED_AS, "zipped.csv.gz", "sheet.xlsx", "library.sdf"])
def test_other_forms_read_like_a_clean_table(name):
    table = assay()
    if name in SAVED_AS:
        write(name, SAVED_AS[name](table))
    elif name.endswith("gz"):
        Path(name).write_bytes(gzip.compress(table.to_csv(index=False).encode()))
    elif name.endswith("xlsx"):
        table.to_excel(name, index=False, startrow=2)
    else:
        save_sdf(table, name)
    assert prepared(name).schema.fingerprint == prepared(saved(table)).schema.fingerprint


def test_molecules_match_rdkit_atom_by_atom():
    smiles = ["c1ccccc1[N+](=O)[O-]", "[Na+].[Cl-]", "C", "C1CC1C#N", "[2H]OC", "C1CCCCCCCC1[Pt]"]
    graphs = read_smiles(smiles).graphs
    for position, text in enumerate(smiles):
        molecule, one = Chem.RemoveAllHs(Chem.MolFromSmiles(text)), graphs.take(torch.tensor([position]))
        expected = torch.tensor([atom_features(atom) for atom in molecule.GetAtoms()])
        torch.testing.assert_close(one.x[:, : expected.size(1)], expected)
        assert one.pairs.size(1) == molecule.GetNumBonds()
        for pair, features in zip(one.pairs.T.tolist(), one.pair_attr, strict=True):
            bond = molecule.GetBondBetweenAtoms(*pair)
            assert features[:4] @ torch.tensor([1, 1.5, 2, 3]) == bond.GetBondTypeAsDouble()
            assert features[4] == bond.IsInRing()


def test_bad_rows_are_listed_with_their_lines():
    table = assay().astype(str)
    table.loc[3, "smiles"], table.loc[5, "size"], table.loc[6, "size"] = "C1CC", ">10", "NA"
    table.loc[9, ["smiles", "size"]] = table.loc[1, "smiles"], "99"
    data = prepared(saved(table), "size")
    notes = dict(note.split(": ", 1) for note in data.row_notes())
    assert not data.schema.labels.classes and "117 of 120" in data.summary()
    assert "unreadable" in notes["line 5"] and "censored" in notes["line 7"] and "'NA'" in notes["line 8"]
    assert "different labels (lines 3, 11)" in notes["line 11"]


@pytest.mark.parametrize(
    ("change", "target", "message"),
    [
        ({}, "potency", "no column 'potency'"),
        ({}, None, "--data.target"),
        ({"active": "yes"}, "active", "1 distinct labels"),
        ({"active": ["cat", "dog"] * 60}, "active", "--data.positive_label"),
        ({"active": [1, 2, 3] * 40}, "active", "--data.task"),
        ({"active": ["1,234", "5,678"] * 60}, "active", "decimal comma"),
        ({"active": [f"{i % 30} nM" for i in range(120)]}, "active", "plain numbers"),
        ({"smiles": "not one"}, "active", "120 of 120 rows cannot be read"),
        ({}, ["active", "size"], "mix classes and quantities"),
    ],
)
def test_what_is_unclear_is_asked_for(change, target, message):
    with pytest.raises(InputError, match=message):
        prepared(saved(assay().assign(**change)), target)


def test_a_molecule_past_the_limit_is_refused():
    with pytest.raises(InputError, match="1 to 2000"):
        read_smiles(["C" * 2001])


@pytest.mark.parametrize("split", ["random", "scaffold"])
def test_copies_of_a_molecule_stay_on_one_side(split):
    rings = [f"C1{'C' * n}{atom}1" for n in range(2, 12) for atom in "CNOS"]
    smiles = [ring + end for ring in rings for end in ("", "C" * (ring[-2] in "CN"))]
    smiles += [Chem.MolToRandomSmilesVect(Chem.MolFromSmiles(text), 1, 1)[0] for text in smiles]
    data = prepared(
        saved(assay(0).reindex(range(160)).assign(smiles=smiles, size=range(160))), "size", split=split
    )
    key = scaffold if split == "scaffold" else Chem.MolToSmiles
    train, val, test = (
        {key(data.corpus.molecule(i)) for i in part.tolist()} for part in data.schema.split.values()
    )
    assert val and test and not (train & val or train & test or val & test)


def test_a_split_column_is_followed_and_validation_is_cut_from_training():
    data = prepared(saved(assay().assign(part=["Train"] * 90 + ["test"] * 30)), split_column="part")
    train, val, test = (part.tolist() for part in data.schema.split.values())
    assert test == list(range(90, 120)) and sorted(train + val) == list(range(90)) and len(val) == 10


def test_the_random_split_is_the_papers():
    data = GraphDataModule(name="demo", count=107)
    order = torch.randperm(107, generator=torch.Generator().manual_seed(0))
    for ours, theirs in zip(data.fit_schema().split.values(), order.split([85, 10, 12]), strict=True):
        assert ours.tolist() == theirs.tolist()


def test_tu_files_read_as_pyg_reads_them(tmp_path):
    ours, theirs = read(write_tu(tmp_path)).graphs, GraphDataModule(TUDataset(tmp_path, "TOY")).corpus.graphs
    assert torch.equal(ours.x, theirs.x) and torch.equal(ours.pairs, theirs.pairs)
    assert torch.equal(ours.truth, generators.demo(40, 0).graphs.truth)


def test_a_named_set_is_downloaded_once(tmp_path, monkeypatch):
    with zipfile.ZipFile(tmp_path / "TOY.zip", "w") as archive:
        for file in write_tu(tmp_path).glob("raw/*"):
            archive.write(file, f"TOY/{file.name}")
    monkeypatch.setattr(downloads, "TU_URL", tmp_path.as_uri() + "/{name}.zip")
    assert len(GraphDataModule(name="TOY").corpus.graphs) == 40
    (tmp_path / "TOY.zip").unlink()
    assert len(GraphDataModule(name="TOY").corpus.graphs) == 40
    with pytest.raises(InputError, match="Could not download"):
        GraphDataModule(name="OTHER").fit_schema()


def test_faces_read_from_a_folder_and_from_an_archive():
    with tarfile.open("faces.tar.gz", "w:gz") as archive:
        archive.add(write_faces("faces"))
    folder, packed = read(Path("faces")), read(Path("faces.tar.gz"))
    assert torch.equal(folder.graphs.x, packed.graphs.x) and folder.graphs.x[0, 0] == pytest.approx(10 / 255)
    assert folder.graphs.edge_counts[0] == nx.strong_product(nx.path_graph(6), nx.path_graph(8)).size()
    assert list(folder.table["label"][:2]) == ["open", "sunglasses"]


def test_tree_of_life_reads_with_and_without_features():
    data = prepared(write_tree_of_life("life"), None)
    assert data.instances.edge_counts.tolist() == list(range(4, 34))
    assert data.instances.y[3].item() == pytest.approx(1.3) and data.row_notes() == [
        "line 32: no network file"
    ]
    for i in range(30):
        write(
            f"life/treeoflife.features/{100 + i}.txt",
            "".join(f"P_{n} {n} 0.5\n" for n in reversed(range(40))),
        )
    corpus = read(Path("life"))
    assert [f"P_{n:.0f}" for n in corpus.graphs.x[:, 0]] == list(corpus.node_names)


def test_edges_are_undirected_and_merge_with_their_mean_weight():
    write("net/Edges.csv", "Graph;From;To;weight\ng;a;b;1\ng;b;a;3\ng;b;c;5\ng;c;c;7\nh;007;7;1\n")
    write("net/labels.csv", "graph,kind\nh,yes\ng,no\nabsent,no\n")
    corpus = read(Path("net"))
    assert corpus.names_of(corpus.graphs)[corpus.graphs.pairs.T].tolist() == [
        ["007", "7"],
        ["a", "b"],
        ["b", "c"],
    ]
    assert corpus.graphs.pair_attr[:, 0].tolist() == [1, 2, 5] and corpus.graphs.x.size(1) == 0
    assert corpus.problems == {2: "no such graph"} and "2 edges" in corpus.remarks[0]


def test_an_edge_to_an_unlisted_node_is_refused():
    write("net/edges.csv", "source,target\na,b\nb,c\n")
    write("net/nodes.csv", "node,age\na,1\nb,2\n")
    with pytest.raises(InputError, match=r"edges.csv, line 3"):
        read(Path("net"))


def test_tables_graphml_and_gml_agree_and_labels_are_no_features():
    modules = [NodeDataModule(**write_club(name)) for name in ("club", "club.graphml", "club.gml")]
    assert len({data.fit_schema(hops=2).fingerprint for data in modules}) == 1
    for data in modules:
        assert data.corpus.graphs.x.T.tolist() == [[n / 2 for n in range(34)]]
        assert data.corpus.node_names[33] == "<b>33" and len(data.corpus.graphs.truth) == 78


def test_a_folder_of_graph_files_is_labelled_by_file_name():
    write("nets/labels.csv", "file,kind\nlone,no\nring,yes\n")
    nx.write_graphml(nx.cycle_graph(4), "nets/ring.graphml")
    nx.write_gml(nx.empty_graph(1), "nets/lone.gml")
    corpus = read(Path("nets"))
    assert list(corpus.table["kind"]) == ["no", "yes"] and corpus.graphs.edge_counts.tolist() == [0, 4]


def test_a_damaged_file_gets_a_message():
    Path("latin.csv").write_bytes("smiles,é\nCC,1\n".encode("latin-1"))
    Path("cut.csv.gz").write_bytes(gzip.compress(assay().to_csv().encode())[:200])
    Path("cut.tar.gz").write_bytes(b"\x1f\x8b")
    write("bad.graphml", "<graphml><graph>"), write("empty.csv", ""), write("bad.xlsx", "text")
    for name in ("latin.csv", "cut.csv.gz", "cut.tar.gz", "bad.graphml", "empty.csv", "bad.xlsx"):
        with pytest.raises(InputError, match=name):
            read(Path(name))


@pytest.mark.parametrize("seed", range(3))
def test_structural_features_match_networkx(seed):
    graph = nx.gnp_random_graph(30, 0.35, seed=seed)
    packed, _ = Graphs.from_edges(torch.empty(30, 0), torch.tensor(list(graph.edges)).T, torch.tensor([30]))
    columns = [np.log1p([graph.degree(n) for n in graph]), np.log1p(list(nx.triangles(graph).values()))]
    columns += [list(nx.clustering(graph).values())]
    columns += [[n in nx.k_truss(graph, k) for n in graph] for k in range(3, 7)]
    np.testing.assert_allclose(structural_features(packed).T, np.array(columns), rtol=1e-6)


def test_noisy_sets_add_exactly_so_many_new_edges():
    clean, noisy = (GraphDataModule(name="demo", count=20, noise_edges=x).corpus.graphs for x in (0, 8))
    assert (noisy.edge_counts - clean.edge_counts).eq(8).all() and torch.equal(*noisy.batch[noisy.pairs])
    assert torch.equal(noisy.pairs[:, noisy.truth], clean.pairs[:, clean.truth])


@pytest.mark.parametrize("size", [5, 8])
def test_the_planted_clique_is_one_and_is_tested_on_1000_graphs(size):
    data = GraphDataModule(name="planted_clique", clique_size=size)
    assert len(data.fit_schema().split["test"]) == 1000
    one = data.instances.take(torch.tensor([1]))
    assert nx.is_isomorphic(nx.Graph(one.pairs[:, one.truth].T.tolist()), nx.complete_graph(size))
