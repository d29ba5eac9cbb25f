"""Pictures of a few validation explanations, for TensorBoard."""

from typing import Any

import numpy as np
from lightning import Callback, Trainer

from rage_lightning.training.monitors import summary_writers

PICTURES = 6


class ExplanationPictures(Callback):
    def on_train_end(self, trainer: Trainer, method: Any) -> None:
        if method.explains and (writers := summary_writers(trainer)):
            from rage_lightning.reporting.pictures import draw  # matplotlib is slow to import

            data = method.data
            shown = method.explain_rows(data.corpus, data.instances, data.part("val")[:PICTURES])
            for number, explanation in enumerate(shown):
                picture = np.asarray(draw(explanation))
                for writer in writers:
                    writer.add_image(
                        f"explanations/{number}", picture, trainer.global_step, dataformats="HWC"
                    )
