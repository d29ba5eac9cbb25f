"""`predict`: a file of any length goes through in pieces, and each row is written once, in order."""

from collections.abc import Iterator
from contextlib import ExitStack
from itertools import islice
from pathlib import Path
from typing import Any, TextIO

from lightning import LightningModule
from tqdm import tqdm

from rage_lightning.commands.trainers import make_trainer, say
from rage_lightning.data.base import DataModule
from rage_lightning.data.corpus import Piece
from rage_lightning.errors import InputError
from rage_lightning.reporting.outputs import output_tables, to_csv
from rage_lightning.training.distributed import gather_batches
from rage_lightning.training.explaining import Explaining
from rage_lightning.training.method import Method

FILES = ("predictions.csv", "edges.csv", "nodes.csv")


class _Writing(LightningModule):
    """In each step every process reads and explains one piece, and the first writes them all."""

    def __init__(self, method: Method, data: DataModule, effect: bool) -> None:
        super().__init__()
        self.method, self.source, self.effect = method, data, effect
        self.files: dict[str, TextIO] = {}
        self.progress = tqdm(unit=" rows", delay=2, disable=None)
        self.rows = self.failed = 0

    def predict_dataloader(self) -> Iterator[tuple[Piece, int] | None]:
        def numbered() -> Iterator[tuple[Piece, int]]:
            first = 0
            for piece in self.source.pieces(self.method.schema.vocabulary):
                yield piece, first
                first += piece.rows

        pieces, rank = numbered(), self.global_rank
        while turn := list(islice(pieces, self.trainer.world_size)):
            yield turn[rank] if rank < len(turn) else (Piece(0, turn[0][0].read), -1)

    def transfer_batch_to_device(self, batch: Any, *_: Any) -> Any:
        return batch

    def predict_step(self, batch: tuple[Piece, int], batch_idx: int) -> None:
        (piece, first), own = batch, []
        if piece.rows:
            corpus = piece.read()
            instances = self.source.unlabelled(corpus, self.method.schema)
            tables = output_tables(self.method, corpus, instances, first, self.effect)
            texts = [to_csv(table, header=not first) for table in tables]
            own = [(texts, len(tables[0]), int(tables[0]["error"].ne("").sum()))]
        for texts, rows, failed in gather_batches(own):
            self.rows, self.failed = self.rows + rows, self.failed + failed
            self.progress.update(rows * self.trainer.is_global_zero)
            for file, text in zip(self.files.values(), texts, strict=False):
                file.write(text)


def predict(
    model: Method, data: DataModule, options: dict[str, Any], output: Path, *, effect: bool = False
) -> None:
    """Predictions and explanations.

    Args:
        effect: Add each edge's and node's signed effect on the prediction. It costs a pass for each.
    """
    trainer = make_trainer(options)
    names = FILES if isinstance(model, Explaining) else FILES[:1]
    source = data.settings["path"] and Path(data.settings["path"]).resolve()
    if source in (output.resolve(), *((output / name).resolve() for name in names)):
        raise InputError(f"--output {output} would overwrite the input. Choose another folder.")
    writing, partial = _Writing(model, data, effect), {n: output / f".{n}.partial" for n in names}
    try:
        with ExitStack() as stack:
            if trainer.is_global_zero:
                output.mkdir(parents=True, exist_ok=True)
                for name, path in partial.items():
                    stack.callback(path.unlink, missing_ok=True)
                    writing.files[name] = stack.enter_context(path.open("w", encoding="utf-8", newline=""))
            trainer.predict(writing, return_predictions=False)
            for name, file in writing.files.items():
                file.close()
                partial[name].replace(output / name)
    except OSError as error:
        raise InputError(f"Cannot write to {output}: {error.strerror}.") from error
    finally:
        writing.progress.close()
    failed = f" ({writing.failed} have no result; the column `error` says why)" * bool(writing.failed)
    say(trainer, f"Wrote {', '.join(names)} to {output}: {writing.rows} rows{failed}")
