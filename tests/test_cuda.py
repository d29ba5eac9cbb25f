"""A GPU gives the CPU's answers. These tests skip without one."""

import pytest
import torch
import yaml

from rage_lightning import RAGE, GraphDataModule, NodeDataModule, RGExplainer, load
from rage_lightning.comparing.catalogue import Recipe, find_class
from rage_lightning.comparing.experiments import Trial
from tests.helpers import BACKBONES, ROOT, WIDTH, OwnBackbone, motif_graphs, quiet_trainer
from tests.test_hypergradient import Problem

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
SMOKE = yaml.safe_load((ROOT / "configs/compare/smoke.yaml").read_text())["methods"]
RECIPES = [Recipe(**method if isinstance(method, dict) else {"name": method}) for method in SMOKE]


@pytest.mark.parametrize("backbone", BACKBONES)
def test_the_hypergradient_is_the_cpus(backbone):
    gradients = []
    for device in ("cpu", "cuda"):
        torch.manual_seed(0)
        gradients.append(Problem(backbone, gated=True, device=device).gradient().cpu())
    torch.testing.assert_close(*gradients, rtol=1e-6, atol=1e-10)


def fitted_on_the_gpu(model, data, folder, **supplied):
    quiet_trainer(accelerator="cuda", devices=1, default_root_dir=folder).fit(model, data)
    return load(folder / "best.ckpt", **supplied)


def assert_devices_agree(model, data):
    graphs = data.instances.take(data.part("test")[:3])
    with torch.no_grad():
        on_cpu, on_gpu = (model.to(device).infer(graphs.to(device)) for device in ("cpu", "cuda"))
    torch.testing.assert_close(on_cpu.out, on_gpu.out.cpu(), atol=1e-3, rtol=1e-3)
    # A search may take another turn where two scores differ only by rounding.
    assert (on_cpu.influence - on_gpu.influence.cpu()).abs().median() < 0.05


@pytest.mark.parametrize("recipe", RECIPES, ids=lambda recipe: recipe.name)
def test_every_method_trains_on_a_gpu_and_opens_on_the_cpu(recipe, tmp_path):
    recipe = recipe.resolved()
    model, data = find_class(recipe.class_path)(**recipe.model), GraphDataModule(motif_graphs(40))
    assert_devices_agree(fitted_on_the_gpu(model, data, tmp_path), data)


def test_a_users_backbone(tmp_path):
    model = RAGE(backbone=OwnBackbone, hidden_channels=WIDTH, inner_steps=3, refit_epochs=1)
    data = GraphDataModule(motif_graphs(40))
    assert_devices_agree(fitted_on_the_gpu(model, data, tmp_path, backbone=OwnBackbone), data)


def test_a_node_task(tmp_path):
    data = NodeDataModule(name="tree_cycles")
    assert_devices_agree(fitted_on_the_gpu(RGExplainer(target_epochs=2), data, tmp_path), data)


@pytest.mark.parametrize("name", ["prediction", "explanation", "checks", "faithfulness", "stability"])
def test_measurements(name, tmp_path):
    data = GraphDataModule(motif_graphs(60))
    model = fitted_on_the_gpu(RAGE(hidden_channels=WIDTH, refit_epochs=1), data, tmp_path)
    with torch.no_grad():
        scores = [getattr(Trial(model.to(device), data, 60), name)() for device in ("cpu", "cuda")]
    on_cpu, on_gpu = ({key: v for key, v in own.items() if "second" not in key} for own in scores)
    assert on_gpu == pytest.approx(on_cpu, abs=0.02)


def test_explain_takes_graphs_from_either_device(tmp_path):
    graphs = motif_graphs(40)
    model = fitted_on_the_gpu(RAGE(hidden_channels=WIDTH, refit_epochs=1), GraphDataModule(graphs), tmp_path)
    (expected,) = model.explain(graphs[0])
    for graph in (graphs[0], graphs[0].clone().cuda()):
        (found,) = model.cuda().explain(graph)
        assert found.edge_mask.device == found.edge_index.device
        torch.testing.assert_close(found.edge_mask.cpu(), expected.edge_mask, atol=1e-4, rtol=0)
