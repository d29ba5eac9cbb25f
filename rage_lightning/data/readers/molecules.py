"""Tables of SMILES, and SD files, in pieces that are turned into graphs only when asked for."""

import io
import re
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain, islice
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from rage_lightning.data import chemistry
from rage_lightning.data.corpus import Corpus, Piece, Reading, numbered_table
from rage_lightning.data.graphs import Graphs
from rage_lightning.data.readers import tables
from rage_lightning.errors import InputError, listing

SDF_SUFFIXES = (".sdf", ".sd", ".mol")
SMILES_COLUMN = "SMILES column"
PIECE_ROWS = 2000
SAMPLE_ROWS = 50
FIELD = re.compile(r"^>[^<\n]*<([^>\n]+)>.*\n((?:.*\S.*\n?)*)", re.MULTILINE)


def _atom_counts(texts: Iterable[str]) -> list[int]:
    """0 for a text that is no molecule."""
    counts = []
    for text in texts:
        try:
            counts.append(chemistry.parse_molecule(text).GetNumAtoms())
        except ValueError:
            counts.append(0)
    return counts


def _holds_smiles(column: pd.Series) -> bool:
    """Answers such as N, C or NO are valid SMILES too, so some molecule must be larger."""
    counts = _atom_counts(column[column.str.strip() != ""].head(SAMPLE_ROWS).tolist())
    return sum(map(bool, counts)) > len(counts) / 2 and max(counts) > 2


def smiles_column(path: Path, table: pd.DataFrame, reading: Reading) -> str:
    if reading.smiles_column:
        return tables.find_column(table, reading.smiles_column, "--data.smiles_column")
    if known := tables.match_column(table, *reading.vocabulary.get(SMILES_COLUMN, []), "smiles"):
        return tables.find_column(table, known, "--data.smiles_column")
    found = [name for name in table if _holds_smiles(table[name])]
    found = found or [name for name in table if "smiles" in name.casefold()]
    if len(found) != 1:
        fault = f"several columns of SMILES ({listing(found)})" if found else "no column of SMILES"
        raise InputError(
            f"{path} has {fault}. Name one with --data.smiles_column; the columns are {listing(table, 30)}."
        )
    return found[0]


def _missing_header(path: Path) -> list[str] | None:
    """Column names for a file that starts with a molecule, as .smi files do."""
    rows = [cells for _, cells in islice(tables.read_rows(path), 2)]
    if not rows or any("smiles" in cell.casefold() for cell in rows[0]):
        return None
    first, second = _atom_counts(rows[0]), _atom_counts(rows[-1])
    places = [i for i, (a, b) in enumerate(zip(first, second, strict=False)) if a > 1 and b]
    if not places or len(rows[0]) != len(rows[-1]):
        return None
    return ["smiles" if i == places[0] else f"column {i + 1}" for i in range(len(first))]


def _sdf_records(path: Path) -> Iterator[tuple[int, str, dict[str, str]]]:
    """Each record's first line number, mol block and fields, whether or not its molecule is sound."""
    lines: list[str] = []
    with tables.reading_errors(path), io.TextIOWrapper(tables.open_binary(path), "utf-8-sig") as file:
        for number, line in enumerate(chain(file, ["$$$$"]), 1):
            if not line.startswith("$$$$"):
                lines.append(line)
                continue
            if (record := "".join(lines)).strip():
                block, end, rest = record.partition("M  END")
                fields = {name: text.strip() for name, text in FIELD.findall(rest)}
                yield number - len(lines), f"{block}{end}\n", {"title": lines[0].strip()} | fields
            lines = []


def _sdf_chunks(path: Path) -> Iterator[tuple[pd.DataFrame, list[str]]]:
    names = list(dict.fromkeys(name for _, _, fields in _sdf_records(path) for name in fields))
    if not names:
        raise InputError(f"{path} has no molecules.")
    records = _sdf_records(path)
    while chunk := list(islice(records, PIECE_ROWS)):
        lines, blocks, fields = zip(*chunk, strict=True)
        yield pd.DataFrame(list(fields), list(lines), names, dtype=str).fillna(""), list(blocks)


def molecule_corpus(name: str, table: pd.DataFrame, texts: list[str], reading: Reading) -> Corpus:
    molecules, rows, problems = [], [], {}
    for row, text in enumerate(texts):
        try:
            molecules.append(chemistry.parse_molecule(text))
            rows.append(row)
        except ValueError as error:
            problems[row] = f"unreadable molecule: {error}"
    graphs, elements = chemistry.pack_molecules(molecules or [chemistry.parse_molecule("C")])
    if reading.truth_smarts:
        graphs.truth = chemistry.matched_bonds(molecules, graphs, reading.truth_smarts)
    graphs = graphs.take(torch.arange(len(rows))).with_(rows=torch.tensor(rows).long())
    positions = chain.from_iterable(map(chemistry.written_positions, molecules))
    return Corpus(
        name,
        graphs,
        table,
        "molecule",
        problems,
        node_names=np.fromiter(positions, int),
        elements=elements[: len(graphs.x)],
        structures=texts,
        vocabulary=reading.vocabulary,
    )


def read_smiles(smiles: list[str]) -> Corpus:
    """From Python, where an unreadable molecule is an error."""
    corpus = molecule_corpus("SMILES", numbered_table(smiles=smiles), smiles, Reading())
    for row, problem in corpus.problems.items():
        raise InputError(f"SMILES {row}, {smiles[row]!r}: {problem}.")
    return corpus


def molecule_pieces(path: Path, reading: Reading) -> Iterator[Piece]:
    if tables.suffix_of(path) in SDF_SUFFIXES:
        for table, blocks in _sdf_chunks(path):
            yield Piece(len(table), partial(molecule_corpus, path.name, table, blocks, reading))
        return
    column = None
    for table in tables.table_chunks(path, PIECE_ROWS, _missing_header(path)):
        column = column or smiles_column(path, table, reading)
        reading.vocabulary.setdefault(SMILES_COLUMN, [column])
        texts = table[column].tolist()
        yield Piece(len(table), partial(molecule_corpus, path.name, table, texts, reading))


def joined(parts: list[Corpus]) -> Corpus:
    """The pieces of one file as a whole."""
    starts = np.cumsum([0, *(len(part.table) for part in parts[:-1])]).tolist()
    placed = list(zip(parts, starts, strict=True))
    graphs = Graphs.concatenate([p.graphs.with_(rows=p.graphs.rows + at) for p, at in placed])
    return Corpus(
        parts[0].name,
        graphs.with_(origin=torch.arange(len(graphs.x))),
        pd.concat([part.table for part in parts]),
        "molecule",
        {row + at: why for part, at in placed for row, why in part.problems.items()},
        node_names=np.concatenate([np.asarray(part.node_names) for part in parts]),
        elements=np.concatenate([np.asarray(part.elements) for part in parts]),
        structures=[text for part in parts for text in part.structures or ()],
        vocabulary=parts[0].vocabulary,
    )
