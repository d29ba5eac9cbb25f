"""Public data sets, fetched once into the user's cache folder."""

import shutil
import tempfile
import urllib.request
from pathlib import Path
from urllib.parse import quote

from filelock import FileLock
from platformdirs import user_cache_path

from rage_lightning.errors import InputError

TU_URL = "https://www.chrsmrrs.com/graphkerneldatasets/{name}.zip"
URLS = {
    # The copy by Luo et al., which adds the ground truth.
    "Mutagenicity": "https://github.com/flyingdoog/PGExplainer/raw/master/dataset/Mutagenicity.zip",
    "sunglasses": "https://archive.ics.uci.edu/ml/machine-learning-databases/faces-mld/faces.tar.gz",
}


def download(name: str) -> Path:
    """The folder of an unpacked set. It appears whole or not at all, so jobs can share the cache."""
    cache = user_cache_path("rage_lightning", ensure_exists=True)
    folder, url = (cache / quote(name, safe=""), URLS.get(name, TU_URL.format(name=quote(name, safe=""))))
    with FileLock(f"{folder}.lock"):
        if not folder.exists():
            with tempfile.TemporaryDirectory(dir=cache) as scratch:
                archive, unpacked = Path(scratch, url.rsplit("/")[-1]), Path(scratch, "unpacked")
                try:
                    with urllib.request.urlopen(url, timeout=30) as response, archive.open("wb") as file:
                        shutil.copyfileobj(response, file)
                    options = {} if archive.suffix == ".zip" else {"filter": "data"}
                    shutil.unpack_archive(archive, unpacked, **options)  # type: ignore[arg-type]
                except OSError as error:
                    raise InputError(
                        f"Could not download {name!r} from {url} ({error}). "
                        "Check --data.name, or pass a local copy with --data.path."
                    ) from error
                unpacked.rename(folder)
    return next((file.parent for file in folder.rglob("*_A.txt")), folder)
