"""Stored checkpoints open in every later release, and no checkpoint runs code.

The files in tests/checkpoints/ were written by the release of their format. Never rewrite them.
"""

import json
from pathlib import Path

import pytest
import torch

from rage_lightning import InputError, load
from rage_lightning.training.checkpoints import KEY, own_entry
from tests.helpers import ROOT, run

STORED = ROOT / "tests" / "checkpoints"
SAMPLE = STORED / "format_1" / "rage.ckpt"


@pytest.mark.parametrize("file", sorted(STORED.glob("*/*.ckpt")), ids=lambda file: "/".join(file.parts[-2:]))
def test_a_stored_checkpoint_gives_its_stored_scores(file):
    run("test", "--ckpt_path", file, "--output", "out")
    found, stored = (
        json.loads(own.read_text()) for own in (Path("out/metrics.json"), file.with_suffix(".json"))
    )
    steady = ["test/sparsity", "test/influence_spread", "test/accuracy", "test/loss"]
    assert [found.get(key) for key in steady] == pytest.approx([stored.get(key) for key in steady], abs=0.02)


class Trap:
    def __reduce__(self):
        return Path.touch, (Path("ran"),)


def changed(edit):
    checkpoint = torch.load(SAMPLE, weights_only=True)
    edit(checkpoint[KEY])
    torch.save(checkpoint, "file.ckpt")


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Path("file.ckpt").write_bytes(SAMPLE.read_bytes()[:5000]), "cut short"),
        (lambda: torch.save({"state_dict": {}}, "file.ckpt"), "not a rage_lightning checkpoint"),
        (lambda: torch.save(Trap(), "file.ckpt"), "not a rage_lightning checkpoint"),
        (lambda: changed(lambda entry: entry.update(format_version=99)), "Upgrade"),
        (lambda: changed(lambda entry: entry["model"].update({"class": "os.system"})), "not a class"),
        (
            lambda: changed(lambda entry: entry["model"]["settings"].update(backbone="os.abort")),
            "never imports",
        ),
    ],
)
def test_a_bad_checkpoint_gets_a_message(make, message):
    make()
    with pytest.raises(InputError, match=message):
        load("file.ckpt")
    assert not Path("ran").exists()


def test_format_1_keeps_the_settings_that_it_was_trained_with():
    assert load(SAMPLE).steadiness == 0
    explainer, target = (
        torch.load(file, weights_only=True)[KEY] for file in (SAMPLE.with_name("post_hoc.ckpt"), SAMPLE)
    )
    explainer["schema"]["target"]["entry"] = target
    assert own_entry({KEY: explainer})["schema"]["target"]["entry"]["model"]["settings"]["steadiness"] == 0
