"""Which reader or generator a name and a path call for."""

from pathlib import Path

from rage_lightning.data import generators
from rage_lightning.data.corpus import Corpus
from rage_lightning.data.downloads import download
from rage_lightning.data.readers import tree_of_life
from rage_lightning.data.readers.faces import read_faces
from rage_lightning.data.readers.tu import find_tu, read_tu
from rage_lightning.errors import InputError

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


def read(path: Path, vocabulary: dict[str, list[str]]) -> Corpus:
    """The layout is recognised from the file names."""
    if path.is_dir():
        if edge_file := find_tu(path):
            return read_tu(edge_file, vocabulary)
        if (path / tree_of_life.SPECIES_FILE).exists():
            return tree_of_life.read_tree_of_life(path)
        if any(path.glob("*.pgm")) or any(path.glob("*/*.pgm")) or any(path.glob("*/*/*.pgm")):
            return read_faces(path)
    elif path.name.lower().endswith((".tar", ".tar.gz", ".tgz")):
        return read_faces(path)
    raise InputError(
        f"--data.path: {path} is in no known layout. Give a TU folder (the one that holds raw/), "
        "the face images, or a Tree of Life folder."
    )
