"""The CMU face images as pixel grids, labelled by whether the person wears sunglasses."""

import io
import re
import tarfile
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from scipy.ndimage import gaussian_filter
from torch import Tensor

from rage_lightning.data.corpus import Corpus, numbered_table
from rage_lightning.data.graphs import Graphs
from rage_lightning.errors import InputError

NAME = re.compile(r"(?:^|/)([^./][^/]*_(open|sunglasses))(_[24])?\.pgm$", re.IGNORECASE)
MAX_IMAGE_BYTES = 10_000_000
BLUR_RADII = (1, 2, 4, 8)


def grid_pairs(height: int, width: int) -> Tensor:
    """(2, E) the edges from each pixel to its 8 neighbours, once each."""
    at = torch.arange(height * width).view(height, width)
    ends = [
        (at[:, :-1], at[:, 1:]),
        (at[:-1], at[1:]),
        (at[:-1, :-1], at[1:, 1:]),
        (at[:-1, 1:], at[1:, :-1]),
    ]
    return torch.cat([torch.stack([a.flatten(), b.flatten()]) for a, b in ends], 1)


def _files(path: Path) -> Iterator[tuple[str, bytes]]:
    if path.is_dir():
        for file in path.rglob("*"):
            if NAME.search(file.as_posix()):
                yield file.as_posix(), file.read_bytes()
        return
    with tarfile.open(path) as archive:
        for member in archive:
            if NAME.search(member.name) and (stream := archive.extractfile(member)):
                yield member.name, stream.read(MAX_IMAGE_BYTES)


def _grey(name: str, content: bytes) -> np.ndarray:
    try:
        return np.array(Image.open(io.BytesIO(content), formats=["PPM"]).convert("L"), np.float32) / 255
    except (OSError, ValueError) as error:
        raise InputError(f"{name} is not a readable PGM image: {error}") from error


def _surroundings(grey: np.ndarray) -> list[np.ndarray]:
    """Each pixel's place, and its contrast at several scales: three layers see only 7 x 7 pixels."""
    blurred = [grey, *(gaussian_filter(grey, radius) for radius in BLUR_RADII)]
    return [*np.indices(grey.shape) / max(grey.shape), *np.diff(blurred, axis=0)]


def _image_graph(grey: np.ndarray, surroundings: bool) -> Graphs:
    x = np.stack([grey, *(_surroundings(grey) if surroundings else [])], -1, dtype=np.float32)
    return _grid(*grey.shape).with_(x=torch.from_numpy(x).flatten(0, 1))


@cache
def _grid(height: int, width: int) -> Graphs:
    nodes = height * width
    return Graphs.from_edges(torch.empty(nodes, 0), grid_pairs(height, width), torch.tensor([nodes]))[0]


def read_faces(path: Path, surroundings: bool) -> Corpus:
    """From a folder or a tar archive. Of the published three sizes, the 64 x 60 one is taken."""
    by_size: dict[str | None, dict[str, bytes]] = defaultdict(dict)
    try:
        for name, content in _files(path):
            stem, _, size = NAME.findall(name)[0]
            by_size[size][stem] = content
    except (tarfile.TarError, EOFError) as error:
        raise InputError(f"{path} is not a whole tar archive. Download it again.") from error
    images = sorted((by_size["_2"] or by_size[""] or by_size["_4"]).items())
    if not images:
        raise InputError(f"{path} has no images named like NAME_open_2.pgm or NAME_sunglasses_2.pgm.")
    greys = [_grey(*image) for image in images]
    parts, widths = [_image_graph(grey, surroundings) for grey in greys], [grey.shape[1] for grey in greys]
    names = [name for name, _ in images]
    table = numbered_table(image=names, width=widths, label=[n.rsplit("_")[-1].lower() for n in names])
    graphs = Graphs.concatenate(parts).with_(rows=torch.arange(len(names)))
    return Corpus("sunglasses", graphs, table, "image", targets=["label"], positive_label="sunglasses")
