"""Tables as people save them: any separator, a title above the header, empty rows, gzip or Excel.

Every cell stays text. The index holds each row's line in the file, for messages.
"""

import csv
import gzip
import io
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import Any

import pandas as pd

from rage_lightning.errors import InputError, listing

SUFFIXES = (".csv", ".tsv", ".txt", ".smi", ".xlsx")
SAMPLE_LINES = 200
MAX_COLUMNS = 10_000
Row = tuple[int, tuple[str, ...]]  # the garbage collector would keep scanning lists


def suffix_of(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def open_binary(path: Path) -> Any:
    return gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb")


def _filled(rows: Iterable[Row]) -> Iterator[Row]:
    return (row for row in rows if "".join(row[1]).strip())


def _split(lines: Iterable[str], separator: str) -> Iterator[Row]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    return _filled((reader.line_num, tuple(cells)) for cells in reader)


def _separator(sample: list[str]) -> str:
    """The one that cuts the most lines into the same number of cells."""

    def agreement(separator: str) -> tuple[bool, int]:
        widths = Counter(len(cells) for _, cells in _split(sample, separator))
        width, lines = widths.most_common(1)[0] if widths else (0, 0)
        if separator == " ":  # only if nothing else fits: names are full of spaces
            return width > 1, 0
        # Decimal commas cut every data line alike, but not the header, and so lose here.
        return width > 1, lines

    return max("\t;,| ", key=agreement)


def _text_rows(path: Path) -> Iterator[Row]:
    with io.TextIOWrapper(open_binary(path), encoding="utf-8-sig", newline="") as file:
        sample = list(islice(file, SAMPLE_LINES))
        if sample and sample[0].lower().startswith("sep="):  # Excel's hint
            sample[0] = "\n"
        yield from _split(chain(sample, file), _separator(sample))


def _excel_rows(path: Path) -> Iterator[Row]:
    sheets = pd.read_excel(
        path, sheet_name=None, header=None, dtype=str, keep_default_na=False, engine="openpyxl"
    )
    filled = {name: sheet for name, sheet in sheets.items() if len(sheet) > 1}
    if len(filled) > 1:
        raise InputError(f"{path} has the sheets {listing(filled)}. Save the one to use on its own.")
    for sheet in filled.values():
        yield from _filled(enumerate(sheet.fillna("").itertuples(index=False, name=None), 1))


@contextmanager
def reading_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as 'CSV UTF-8' or as .xlsx.") from error
    except (OSError, EOFError, csv.Error, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{path} cannot be read: {error}") from error


def read_rows(path: Path) -> Iterator[Row]:
    """The line number and cells of each row that is not empty."""
    with reading_errors(path):
        yield from _excel_rows(path) if suffix_of(path) == ".xlsx" else _text_rows(path)


def place(label: object) -> str:
    """A table's index label for a message: a line number, or a name in a file without lines."""
    return label if isinstance(label, str) else f"line {label}"


def _header_position(sample: list[Row]) -> int:
    """The first row that fills about as many cells as the rows do. Titles and comments fill fewer."""
    counts = [sum(bool(cell.strip()) for cell in cells) for _, cells in sample]
    usual = Counter(counts[len(counts) // 2 :]).most_common(1)[0][0]
    widest = Counter(len(cells) for _, cells in sample[len(sample) // 2 :]).most_common(1)[0][0]
    for position, (count, (_, cells)) in enumerate(zip(counts, sample, strict=True)):
        fills = count >= max(usual - 1, min(usual, 2)) and len(cells) >= widest - 1
        is_comment = cells[0].startswith("#") and len(cells) != widest
        if fills and not is_comment:
            return position
    return 0


def _frame(path: Path, names: list[str], rows: list[Row]) -> pd.DataFrame:
    width = len(names)

    def fitted(line: int, cells: tuple[str, ...]) -> tuple[str, ...]:
        if "".join(cells[width:]).strip():
            raise InputError(
                f"{path}, line {line}: {len(cells)} cells under {width} column names. "
                "Put quotes around cells that hold the separator."
            )
        return (cells + ("",) * width)[:width]

    body = [cells if len(cells) == width else fitted(line, cells) for line, cells in rows]
    return pd.DataFrame(body, index=[line for line, _ in rows], columns=names, dtype=str)


def table_chunks(
    path: Path, size: int | None = None, names: list[str] | None = None
) -> Iterator[pd.DataFrame]:
    """The table in pieces of `size` rows. `names` is for a file that has no header."""
    rows = read_rows(path)
    sample = list(islice(rows, SAMPLE_LINES))
    if sample and names is None:
        position = _header_position(sample)
        header, sample = [cell.strip() for cell in sample[position][1]], sample[position + 1 :]
        while not header[-1] and not any("".join(cells[len(header) - 1 :]).strip() for _, cells in sample):
            header.pop()
        names = _distinct(header)
    if not sample or not names:
        raise InputError(f"{path} has no rows of data.")
    if len(names) > MAX_COLUMNS:
        raise InputError(f"{path} has {len(names)} columns; the limit is {MAX_COLUMNS}.")
    rest = chain(sample, rows)
    while chunk := list(islice(rest, size)):
        yield _frame(path, names, chunk)


def _distinct(header: list[str]) -> list[str]:
    seen: Counter[str] = Counter()
    names = []
    for position, name in enumerate(header, 1):
        seen[name] += 1
        names.append(
            f"column {position}" if not name else name if seen[name] == 1 else f"{name} ({seen[name]})"
        )
    return names


def read_table(path: Path) -> pd.DataFrame:
    return next(table_chunks(path))


def _loose(name: str) -> str:
    return " ".join(name.casefold().replace("_", " ").split())


def match_column(table: pd.DataFrame, *spellings: str) -> str | None:
    """The first column with one of these names, whatever its letter case."""
    exact = (name for name in spellings if name in table)
    loose = (column for name in spellings for column in table if _loose(column) == _loose(name))
    return next(chain(exact, loose), None)


def find_column(table: pd.DataFrame, name: str, option: str) -> str:
    column = match_column(table, name)
    if column is None:
        raise InputError(f"{option}: there is no column {name!r}. The columns are {listing(table, 30)}.")
    if f"{column} (2)" in table:
        raise InputError(f"{option}: two columns are called {column!r}. Rename one.")
    return column
