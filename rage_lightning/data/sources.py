"""Which reader or generator a name and a path call for."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from rage_lightning.data import generators
from rage_lightning.data.corpus import Corpus, Piece, Reading
from rage_lightning.data.downloads import download
from rage_lightning.data.readers import molecules, networks, tables, tree_of_life
from rage_lightning.data.readers.faces import read_faces
from rage_lightning.data.readers.tu import find_tu, read_tu
from rage_lightning.errors import InputError
from rage_lightning.garbage import without_full_collections

MAX_ROWS_IN_MEMORY = 2_000_000
GENERATED = ("demo", "ba_2motifs", "planted_clique")


def generate(name: str, count: int | None, seed: int, clique_size: int) -> Corpus:
    if name == "planted_clique":
        return generators.planted_clique(count, seed, clique_size)
    return {"demo": generators.demo, "ba_2motifs": generators.ba_2motifs}[name](count, seed)


def locate(name: str | None, path: str | None) -> Path:
    """The user's path, or else the downloaded copy of a public set."""
    if path is not None:
        if not (found := Path(path).expanduser()).exists():
            raise InputError(f"--data.path: {path} does not exist.")
        return found
    if name is None:
        raise InputError("No data was given. Pass --data.path, --data.name or a --config.")
    if name == "tree_of_life":
        raise InputError(
            "Download the species tables and interactomes from https://snap.stanford.edu/tree-of-life, "
            "unpack them in one folder, and pass it as --data.path."
        )
    return download(name)


def _holds_images(path: Path) -> bool:
    if path.is_dir():
        return any(any(path.glob("*/" * depth + "*.pgm")) for depth in range(3))
    return path.name.lower().endswith((".tar", ".tar.gz", ".tgz"))


def _read_whole(path: Path, reading: Reading) -> Corpus | None:
    if sheets := networks.find_sheets(path):
        return networks.read_networks(path.name, sheets, reading)
    if reading.on_nodes:
        return None
    if path.is_dir() and (edge_file := find_tu(path)):
        return read_tu(edge_file, reading.vocabulary)
    if (path / tree_of_life.SPECIES_FILE).exists():
        return tree_of_life.read_tree_of_life(path)
    return read_faces(path, reading.surroundings) if _holds_images(path) else None


def pieces(path: Path, reading: Reading) -> Iterator[Piece]:
    """The layout is recognised from the file names. Only molecules come in more than one piece."""
    suffixes = () if reading.on_nodes else (*tables.SUFFIXES, *molecules.SDF_SUFFIXES)
    if corpus := _read_whole(path, reading):
        yield Piece(len(corpus.table), lambda: corpus)
    elif path.is_file() and tables.suffix_of(path) in suffixes:
        yield from molecules.molecule_pieces(path, reading)
    else:
        others = "a table of SMILES, an SD file, a TU folder (the one that holds raw/), "
        raise InputError(
            f"--data.path: {path} is in no known layout. Give {others * (not reading.on_nodes)}"
            "GraphML, GML, or a folder with edges.csv. docs/data.md describes each."
        )


@without_full_collections()
def whole(found: Iterable[Piece]) -> Corpus:
    waiting, rows = [], 0
    for piece in found:
        waiting.append(piece)
        if (rows := rows + piece.rows) > MAX_ROWS_IN_MEMORY and len(waiting) > 1:
            raise InputError(f"Only `predict` takes over {MAX_ROWS_IN_MEMORY:,} molecules. Use a sample.")
    parts = [piece.read() for piece in waiting]
    corpus = parts[0] if len(parts) == 1 else molecules.joined(parts)
    if corpus.structures and len(corpus.problems) > rows / 2:
        row, reason = next(iter(corpus.problems.items()))
        raise InputError(
            f"{corpus.name}: {len(corpus.problems)} of {rows} rows cannot be read, the first on "
            f"line {corpus.table.index[row]} ({reason}). Check the file and --data.smiles_column."
        )
    return corpus


def read(path: Path, reading: Reading | None = None) -> Corpus:
    return whole(pieces(path, reading or Reading()))
