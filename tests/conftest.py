import pytest
import torch

from rage_lightning.nn.stack import Stack
from tests.helpers import ROOT


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """Each test has its own working folder, cache and seed."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    monkeypatch.setenv("PYTHONPATH", str(ROOT))  # for classes of the tests that a subprocess imports
    torch.set_num_threads(1)
    torch.manual_seed(0)


@pytest.fixture(params=["compiled", "torch"])
def path(request, monkeypatch):
    """Both code paths: the CPU's kernels, and the plain torch that a GPU runs."""
    monkeypatch.setattr(Stack, "use_kernels", request.param == "compiled")
