"""The report, opened in a real browser, and the pictures in it."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from playwright.sync_api import sync_playwright
from rdkit import Chem
from torch_geometric.explain import Explanation

from rage_lightning import draw
from rage_lightning.data.readers.molecules import read_smiles
from rage_lightning.reporting.substructures import recurring
from tests.files import write_club, write_faces
from tests.helpers import SMALL, SMALL_RG, assay, run, write

BROWSER = shutil.which("chromium") or shutil.which("google-chrome")
MARKUP = "<img src=x onerror=document.title='ran'></script>"
RUN = ["--trainer.default_root_dir", "run"]
REPORT = ["report", "--ckpt_path", "run/best.ckpt", "--output", "report.html", "--gallery", 5]


def marked(smiles, smarts):
    molecule, graph = Chem.MolFromSmiles(smiles), read_smiles([smiles]).graphs
    atoms = torch.tensor(molecule.GetSubstructMatch(Chem.MolFromSmarts(smarts)))
    mask = torch.isin(graph.edge_index, atoms).all(0).float()
    return Explanation(molecule=molecule, edge_index=graph.edge_index, edge_mask=mask)


@pytest.mark.skipif(not BROWSER, reason="needs Chromium")
def test_the_page_works_offline_and_shows_markup_as_text():
    table = assay().assign(name=MARKUP).rename(columns={"size": "<i>size"})
    write("<b>.csv", table.to_csv(index=False))
    run("fit", "--data.path", "<b>.csv", "--data.target", "active", *SMALL, *RUN)
    run(*REPORT, "--plain", "true", "--trainer.max_epochs", 2)
    with sync_playwright() as playwright:
        page, requests = playwright.chromium.launch(executable_path=BROWSER).new_page(offline=True), []
        page.on("request", lambda request: requests.append(request.url))
        page.goto(address := Path("report.html").resolve().as_uri())
        assert requests == [address] and page.title().startswith("<b>.csv")
        assert page.inner_text("#gallery").count(MARKUP) == 5 and "<i>size" in page.inner_text("#gallery")
        assert "Plain GNN" in page.inner_text("#scores") and "Random edges" in page.inner_text("#checks")
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
        for order, key, sign in (("row", "row", 1), ("-value", "value", -1)):
            page.select_option("#order", order)
            values = [
                sign * float(card.get_attribute(f"data-{key}"))
                for card in page.locator("#gallery figure").all()
            ]
            assert values == sorted(values)


@pytest.mark.parametrize("kind", ["images", "nodes"])
def test_images_and_networks_are_reported(kind):
    if kind == "images":
        run("fit", "--data.path", write_faces("faces", 60), *SMALL, *RUN)
    else:
        data = [f"--data.{option}={value}" for option, value in write_club("club").items()]
        run("fit", "--model", "RGExplainer", "--data", "NodeDataModule", *data, *SMALL_RG, *RUN)
    run(*REPORT)
    page = Path("report.html").read_text()
    assert page.count("data:image/png") == 5 and ("&lt;b&gt;" in page) == (kind == "nodes")


def test_a_picture_is_orange_where_the_influence_is():
    def orange(smarts):
        pixels = np.asarray(draw(marked("CCCCC[N+](=O)[O-]", smarts)), dtype=int)
        return (pixels[..., 0] - pixels[..., 2] > 150).sum()

    assert orange("N(~O)~O") > orange("N=O") > orange("N") == 0


def test_recurring_fragments_are_counted_by_molecule():
    nitro = [marked("C" * n + "[N+](=O)[O-]", "N(~O)~O") for n in range(1, 5)]
    (fragment,) = recurring([marked("CCO", "CO"), *nitro])
    assert fragment.members == [1, 2, 3, 4] and sorted(
        filter(str.isalpha, fragment.smiles.replace("H", ""))
    ) == list("NOO")
