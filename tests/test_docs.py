"""The manual's commands and snippets run, and its links lead somewhere."""

import os
import re
import shlex
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks.published import NodeGCN
from rage_lightning import load
from tests.files import write_club
from tests.helpers import ROOT, SMALL, SMALL_RG, assay, motif_graphs, run, write

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def commands(page):
    lines = "".join(blocks(page, "bash")).replace("\\\n", "").splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("rage-lightning")]


@pytest.fixture(autouse=True)
def files():
    write("assay.csv", assay().to_csv(index=False))
    write("new.csv", "smiles\nCCO\n")
    write_club("club")


@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)], ids=lambda page: page.name)
def test_the_commands_run(page, capsys):
    for words in commands(page):
        if any("help" in word for word in words):
            with pytest.raises(SystemExit, match="0"):
                run(*words)
            assert "default" in capsys.readouterr().out
        elif words[0] == "compare":
            run(*words, "--only", "[GCN]")
        else:
            is_rg = any("RGExplainer" in word or "/rg/" in word for word in words)
            run(*words, *(SMALL_RG if is_rg else SMALL) * (words[0] == "fit"))
            assert capsys.readouterr().out


def test_the_python_snippets_run():
    graphs = motif_graphs(60)
    names = {"graphs": graphs, "data": graphs[1].clone().update({"y": None}), "my_gnn": NodeGCN(4, 2)}
    for block in blocks(ROOT / "docs" / "python.md", "python"):
        exec(block, names)
    assert Path("first.png").exists() and 7 in names["explanation"].node_id


def test_the_sbatch_script_trains_on_two_nodes():
    (script,) = blocks(ROOT / "docs" / "clusters.md", "sh")
    more = " ".join(map(str, [*SMALL, "--trainer.accelerator", "cpu"]))
    tasks = f'for i in 0 1; do SLURM_PROCID=$i SLURM_NODEID=$i "$@" {more} & done; wait -n; wait -n'
    write("bin/srun", f"#!/bin/bash -e\n{tasks}\n").chmod(0o755)
    with socket.create_server(("127.0.0.1", 0)) as free:
        meeting = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(free.getsockname()[1])}
    job = {"NTASKS": 2, "NNODES": 2, "NTASKS_PER_NODE": 1, "LOCALID": 0, "JOB_ID": 7, "JOB_NAME": "job"}
    path = {"PATH": f"{Path('bin').resolve()}:{Path(sys.executable).parent}:{os.environ['PATH']}"}
    environment = os.environ | meeting | path | {f"SLURM_{name}": str(value) for name, value in job.items()}
    subprocess.run(["bash", "-c", script], env=environment, check=True, timeout=240)
    (checkpoint,) = Path("checkpoints").glob("*/last.ckpt")
    assert load(checkpoint).schedule.phase == 2


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_lead_somewhere(page):
    for link in re.findall(r"\]\((?!http)([^)#]+)", page.read_text()):
        assert (page.parent / link).exists(), link
