"""The run folder's default name and its lock, and leaving it cleanly when a scheduler says so."""

import hashlib
import json
import os
import re
import signal
import subprocess
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from lightning import Callback, Trainer
from lightning.pytorch.plugins.environments import SLURMEnvironment

from rage_lightning.errors import InputError


def default_run_folder(method: str, model: dict[str, Any], data: dict[str, Any], seed: int) -> Path:
    """The same for a requeued job, and different for each member of a job array."""
    file = Path(data["path"] or "").name
    identity = json.dumps([model, data | {"path": file}], sort_keys=True)
    name = re.sub(r"[^\w-]+", "_", data["name"] or file.split(".")[0] or "data")
    digest = hashlib.sha256(identity.encode()).hexdigest()[:8]
    return Path("checkpoints", f"{method}-{name}-{digest}-seed{seed}".lower())


def lock_run_folder(folder: Path, option: str = "--trainer.default_root_dir") -> FileLock:
    """The system drops this lock when its process dies, so a killed job never blocks the next."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock = FileLock(folder / ".lock", timeout=2)
        lock.acquire()
    except Timeout as error:
        raise InputError(f"Another job is writing {folder}. Wait, or set another {option}.") from error
    except OSError as error:
        raise InputError(f"Cannot write {folder}: {error.strerror}. Set another {option}.") from error
    return lock


class Preemption(Callback):
    """Exit at once on SIGTERM, and requeue on SLURM's signal. `last.ckpt` is always whole.

    Lightning's own handlers save and communicate in the middle of a step, which can hang.
    """

    def on_fit_start(self, trainer: Trainer, method: Any) -> None:
        environment = getattr(trainer.strategy, "cluster_environment", None) or SLURMEnvironment()
        if SLURMEnvironment.detect() and getattr(environment, "auto_requeue", False):
            signal.signal(environment.requeue_signal, lambda *_: self._requeue(trainer))  # type: ignore[arg-type]

    def on_train_start(self, trainer: Trainer, method: Any) -> None:
        signal.signal(signal.SIGTERM, lambda *_: self._exit(trainer))

    def _requeue(self, trainer: Trainer) -> None:
        if trainer.is_global_zero:
            subprocess.run(["scontrol", "requeue", os.environ["SLURM_JOB_ID"]], check=False)

    @staticmethod
    def _exit(trainer: Trainer) -> None:
        if trainer.strategy.launcher is not None:
            trainer.strategy.launcher.kill(signal.SIGTERM)
        if trainer.is_global_zero:
            os.write(2, b"\nStopped by SIGTERM. Run the same command to resume.\n")
        raise SystemExit(128 + signal.SIGTERM)
