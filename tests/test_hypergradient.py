"""The gradient through the unrolled inner problem, against `higher` and finite differences."""

import gc
from functools import partial

import pytest
import torch
from torch.nn.utils import parameters_to_vector, vector_to_parameters
from torch_geometric.data import Batch

from benchmarks import reference_rage as reference
from rage_lightning.data.readers.pyg import pack
from rage_lightning.nn.networks import GraphPredictor
from rage_lightning.nn.unroll import InnerState, unroll
from rage_lightning.rage.bilevel import support_loss
from rage_lightning.rage.influence import EdgeExplainer, shift_to_share
from tests.helpers import BACKBONES, WIDTH, OwnBackbone, random_graphs

L1 = L2 = 1e-3


class Problem:
    """The product's networks in float64, on one batch."""

    def __init__(self, backbone, classes=2, gated=False, zero_column=False, device="cpu"):
        self.given, self.classes = random_graphs(8, classes=classes), classes
        for graph in self.given:
            graph.x[:, 0] *= not zero_column
        graphs, _ = pack(self.given)
        y = torch.cat([graph.y for graph in self.given]).view(-1, 1)
        self.graphs = graphs.with_(x=graphs.x.double(), y=y.double()).to(device)
        self.explainer = EdgeExplainer(3, "gcn", WIDTH, 3).to(device, torch.double)
        readout = "max_sum" if gated else "max"
        self.predictor = GraphPredictor(3, classes, backbone, WIDTH, 3, readout, gated).to(
            device, torch.double
        )

    def loss(self, steps=4, optimizer="adam", lr=0.01, truncation=None):
        torch.manual_seed(1)
        z, start = (self.explainer(self.graphs).sigmoid(), InnerState.fresh(self.predictor.stack.flatten()))
        solve = partial(unroll, start, steps=steps, optimizer=optimizer, lr=lr, l2=L2, truncation=truncation)
        return support_loss(self.predictor, self.graphs, z, self.classes, solve)[0] + L1 * z.mean()

    def gradient(self, **options):
        return gradient_of(self.loss(**options), self.explainer)


def gradient_of(loss, network):
    return parameters_to_vector(torch.autograd.grad(loss, list(network.parameters())))


def copy_weights(source, destination):
    vector_to_parameters(parameters_to_vector(source.parameters()), destination.double().parameters())
    return destination


@pytest.mark.parametrize("backbone", BACKBONES)
@pytest.mark.parametrize(
    ("optimizer", "classes", "gated"), [("adam", 2, False), ("sgd", 3, True), ("adam", 1, True)]
)
def test_matches_higher(path, backbone, optimizer, classes, gated):
    problem = Problem(backbone, classes, gated)
    explainer = copy_weights(problem.explainer, reference.Explainer(3, WIDTH))
    predictor = copy_weights(problem.predictor, reference.Predictor(backbone, 3, classes, WIDTH, gated))
    batch = Batch.from_data_list(problem.given).apply(lambda t: t.double() if t.is_floating_point() else t)
    stock = {"adam": torch.optim.Adam, "sgd": torch.optim.SGD}[optimizer]
    expected = reference.outer_loss(explainer, predictor, batch, 4, stock, 0.01, L2, L1)
    loss = problem.loss(optimizer=optimizer)
    torch.testing.assert_close(loss, expected, rtol=1e-9, atol=0)
    torch.testing.assert_close(
        gradient_of(loss, problem.explainer), gradient_of(expected, explainer), rtol=1e-6, atol=1e-10
    )


@pytest.mark.parametrize("backbone", [*BACKBONES, OwnBackbone])
def test_matches_finite_differences(path, backbone):
    problem = Problem(backbone, gated=True)
    gradient, start = problem.gradient(), parameters_to_vector(problem.explainer.parameters())
    direction, losses = torch.randn_like(start), []
    for step in (1e-9, -1e-9):
        vector_to_parameters(start + step * direction, problem.explainer.parameters())
        losses.append(problem.loss().item())
    assert (losses[0] - losses[1]) / 2e-9 == pytest.approx((gradient @ direction).item(), rel=1e-4)


@pytest.mark.parametrize("backbone", BACKBONES)
def test_is_finite_with_an_all_zero_feature(path, backbone, monkeypatch):
    monkeypatch.setitem(globals(), "L2", 0.0)  # so that the column's weights get no gradient at all
    gradient = Problem(backbone, zero_column=True).gradient()
    assert gradient.isfinite().all()
    assert gradient.norm() > 0


def test_truncation_changes_the_gradient_but_not_the_loss():
    problem = Problem("gcn")
    exact, short, first_order = (problem.gradient(truncation=t) for t in (None, 2, 0))
    assert problem.loss(truncation=0) == problem.loss()
    torch.testing.assert_close(problem.gradient(truncation=4), exact)
    assert not torch.allclose(short, exact)
    assert not torch.allclose(short, first_order)


def test_the_unroll_keeps_nothing_per_node():
    def saved_per_node(steps):
        problem, sizes = Problem("gcn"), []
        parameters = len(problem.predictor.stack.flatten())
        with torch.autograd.graph.saved_tensors_hooks(lambda t: (sizes.append(t.numel()), t)[1], lambda t: t):
            problem.loss(steps)
        return sum(size for size in sizes if size != parameters)

    assert saved_per_node(2) == saved_per_node(20)


def test_outer_steps_leave_nothing_behind(path):
    def live_tensors():
        return sum(type(thing) is torch.Tensor for thing in gc.get_objects())

    problem = Problem("gat")
    problem.gradient()
    gc.collect()
    before = live_tensors()
    for _ in range(5):
        problem.gradient()
    gc.collect()
    assert live_tensors() <= before


def test_the_shift_holds_the_share_and_has_the_right_gradient():
    logits = torch.randn(30, dtype=torch.double, requires_grad=True)

    def influences(logits):
        return (logits + shift_to_share(logits, 0.2, logits.new_zeros(()))).sigmoid()

    assert influences(logits).mean().item() == pytest.approx(0.2)
    assert torch.autograd.gradcheck(influences, logits)
