"""A run that is interrupted in any way ends exactly where an uninterrupted one does."""

import errno
import os
import signal
import subprocess
import time
from pathlib import Path

import pytest
from lightning.pytorch.callbacks import EarlyStopping
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from rage_lightning import RAGE, GraphDataModule, load
from rage_lightning.training import driver
from rage_lightning.training.run_folder import lock_run_folder
from tests.helpers import (
    SMALL,
    SMALL_RG,
    WIDTH,
    assay,
    command,
    motif_graphs,
    quiet_trainer,
    refusal,
    run,
    same_weights,
    write,
)

DEMO = ["--data.name", "demo", "--data.count", 60]
JOBS = {
    "rage": [*DEMO, *SMALL, "--model.refit_epochs", 2, "--model.warmup_epochs", 1],
    "stops early": [
        *DEMO,
        *SMALL,
        "--trainer.max_epochs",
        50,
        "--model.patience",
        1,
        "--model.warmup_epochs",
        0,
        "--model.lr",
        0.3,
    ],
    "rg": [
        "--model",
        "RGExplainer",
        *DEMO,
        *SMALL_RG,
        "--model.listwise_epochs",
        1,
        "--model.setwise_epochs",
        1,
    ],
}
LONG = [*JOBS["rage"], "--trainer.max_epochs", 25]


def fit(job, folder, *more):
    return ["fit", *job, "--trainer.default_root_dir", folder, *more]


def end_alike(a, b):
    names = "best.ckpt", "last.ckpt"
    return all(same_weights(*(load(Path(run, name)).state_dict() for run in (a, b))) for name in names)


def started(words, folder, **options):
    """A real process, once it has saved an epoch."""
    last = Path(folder, "last.ckpt")
    before = last.exists() and last.stat().st_mtime_ns
    process = subprocess.Popen(command(*words), stderr=subprocess.PIPE, text=True, **options)
    while process.poll() is None and (last.exists() and last.stat().st_mtime_ns) == before:
        time.sleep(0.01)
    return process


@pytest.mark.parametrize("name", JOBS)
def test_a_full_disk_at_every_save_changes_nothing(name, monkeypatch):
    run(*fit(JOBS[name], "whole"))
    sync, write_atomically, saved = os.fsync, driver.write_atomically, []

    def write_once(path, content):
        write_atomically(path, content)
        saved.append(path.name)

    def fill_up(file):
        if "last.ckpt" in saved:
            raise OSError(errno.ENOSPC, "No space left on device")
        sync(file)

    monkeypatch.setattr(driver, "write_atomically", write_once)
    monkeypatch.setattr(os, "fsync", fill_up)
    for interruptions in range(50):  # noqa: B007
        saved.clear()
        try:
            run(*fit(JOBS[name], "broken"))
            break
        except SystemExit as stop:
            assert "No space left" in str(stop)
    assert interruptions >= 2 and end_alike("whole", "broken")
    curves = [
        EventAccumulator(f"{folder}/tensorboard").Reload().Scalars("val/loss")
        for folder in ("whole", "broken")
    ]
    assert {point.step: point.value for point in curves[0]} == {
        point.step: point.value for point in curves[1]
    }


def test_kill_and_sigterm_lose_nothing():
    run(*fit(LONG, "whole"))
    killed = started(fit(LONG, "broken"), "broken")
    killed.kill()
    assert killed.wait() == -signal.SIGKILL
    ended = started(fit(LONG, "broken"), "broken")
    ended.terminate()
    assert "Traceback" not in ended.communicate()[1] and ended.returncode == 128 + signal.SIGTERM
    run(*fit(LONG, "broken"))
    assert end_alike("whole", "broken")


def test_slurms_signal_requeues_the_job():
    write("bin/scontrol", '#!/bin/sh\necho "$@" > requeued\nkill $PPID\n').chmod(0o755)
    slurm = {
        "SLURM_NTASKS": "1",
        "SLURM_JOB_ID": "7",
        "SLURM_JOB_NAME": "a",
        "SLURM_PROCID": "0",
        "SLURM_LOCALID": "0",
        "SLURM_NODEID": "0",
    }
    environment = os.environ | slurm | {"PATH": f"{Path('bin').resolve()}:{os.environ['PATH']}"}
    process = started(fit(LONG, "run"), "run", env=environment)
    process.send_signal(signal.SIGUSR1)
    assert "Traceback" not in process.communicate()[1] and Path("requeued").read_text() == "requeue 7\n"
    assert load("run/last.ckpt").schedule.phase == 0


def test_a_finished_run_stays_unless_given_more_epochs(capsys):
    run(*fit(JOBS["rage"], "short"))
    files = {file: file.read_bytes() for file in Path("short").glob("*.*")}
    run(*fit(JOBS["rage"], "short"))
    assert "finished" in capsys.readouterr().out and all(file.read_bytes() == files[file] for file in files)
    for folder in ("short", "long"):
        run(*fit(JOBS["rage"], folder, "--trainer.max_epochs", 4))
    assert end_alike("short", "long")


def test_another_job_cannot_take_over_a_run_folder():
    write("assay.csv", assay().to_csv(index=False))
    words = fit([*SMALL, "--data.path", "assay.csv", "--data.target", "active"], "run")
    run(*words)
    assert "--model.lr was 0.003 and is now 0.1" in refusal(*words, "--model.lr", 0.1)
    assert "--seed_everything was 0" in refusal(*words, "--seed_everything", 1)
    with lock_run_folder(Path("run")):
        assert "Another job is writing" in refusal(*words)
    write("assay.csv", assay(118).to_csv(index=False))
    assert "data has changed" in refusal(*words)


def test_a_stock_trainer_stops_early_and_still_refits(tmp_path):
    model, stopping = RAGE(hidden_channels=WIDTH, refit_epochs=3), EarlyStopping("val/loss", 100, patience=1)
    trainer = quiet_trainer(max_epochs=50, callbacks=[stopping], default_root_dir=tmp_path)
    trainer.fit(model, GraphDataModule(motif_graphs(60)))
    assert trainer.current_epoch == 2 + 3
    assert same_weights(load(tmp_path / "best.ckpt").state_dict(), model.state_dict())
