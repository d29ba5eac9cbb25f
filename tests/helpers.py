import sys
from pathlib import Path

import networkx as nx
import pandas as pd
import pytest
import torch
from lightning import Trainer
from torch import nn
from torch_geometric.data import Data
from torch_geometric.nn import GATConv, GCNConv
from torch_geometric.utils import from_networkx

from rage_lightning import GraphDataModule
from rage_lightning.__main__ import main
from rage_lightning.data.generators import demo

BACKBONES = ["sum", "gcn", "gat", "gin"]
# One width throughout, because the kernels are compiled for each.
WIDTH = 8
ROOT = Path(__file__).parents[1]
SMALL = ["--model.hidden_channels", WIDTH, "--model.refit_epochs", 1, "--trainer.max_epochs", 2]
SMALL_RG = [
    *("--model.target_channels", WIDTH, "--model.target_epochs", 2, "--model.updates_per_epoch", 2),
    *("--model.evaluator_epochs", 1, "--model.max_nodes", 5, "--model.samples", 2, "--trainer.max_epochs", 1),
]


def random_graphs(count, features=3, classes=2):
    """Connected graphs of 5 to 9 nodes. `classes=1` gives values to regress on."""
    graphs = []
    for i in range(count):
        edge_index = from_networkx(nx.barabasi_albert_graph(5 + i % 5, 2, seed=i)).edge_index
        y = torch.tensor([i % classes]) if classes > 1 else torch.randn(1, 1)
        graphs.append(Data(torch.randn(5 + i % 5, features), edge_index, y=y))
    return graphs


def motif_graphs(count, seed=0):
    """The demo set as PyG graphs, with the planted ring as `edge_mask`."""
    packed, graphs = demo(count, seed).graphs, []
    for i in range(count):
        one = packed.take(torch.tensor([i]))
        graphs.append(Data(one.x, one.edge_index, y=torch.tensor([i % 2]), edge_mask=one.truth.repeat(2)))
    return graphs


def quiet_trainer(**options):
    defaults = {
        "max_epochs": 2,
        "accelerator": "cpu",
        "logger": False,
        "enable_checkpointing": "default_root_dir" in options,
        "enable_progress_bar": False,
        "enable_model_summary": False,
    }
    return Trainer(**defaults | options)


def fitted(model, graphs, epochs=2, **data_options):
    quiet_trainer(max_epochs=epochs).fit(model, GraphDataModule(graphs, **data_options))
    return model.eval()


def same_weights(a, b):
    return a.keys() == b.keys() and all(torch.equal(a[name], b[name]) for name in a)


class OwnBackbone(nn.Module):
    def __init__(self, in_channels, hidden_channels, num_layers):
        super().__init__()
        self.first, self.second = (
            GCNConv(in_channels, hidden_channels),
            GCNConv(hidden_channels, hidden_channels),
        )
        self.dropout = nn.Dropout(0.2)

    def forward(self, x, edge_index, edge_weight):
        return self.second(
            self.dropout(self.first(x, edge_index, edge_weight).tanh()), edge_index, edge_weight
        )


class DeafBackbone(nn.Module):
    """A common mistake: GATConv takes the weights for edge features, and ignores them."""

    def __init__(self, in_channels, hidden_channels, num_layers):
        super().__init__()
        self.conv = GATConv(in_channels, hidden_channels)

    def forward(self, x, edge_index, edge_weight):
        return self.conv(x, edge_index, edge_weight)


def run(*words):
    """The real entry point, in this process."""
    main([str(word) for word in words])


def refusal(*words):
    """The message with which a command exits."""
    with pytest.raises(SystemExit) as stop:
        run(*words)
    assert str(stop.value).startswith("error: ")
    return str(stop.value)


def command(*words):
    return [sys.executable, "-m", "rage_lightning", *map(str, words)]


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text, encoding="utf-8", newline="")
    return Path(path)


def assay(rows=120):
    """Distinct molecules, of which the nitro compounds are active."""
    stems = ["C" * n + ring for n in range(1, 16) for ring in ("", "c1ccccc1", "C1CCC1", "OC", "NC")]
    smiles = [stem + end for stem in stems for end in ("[N+](=O)[O-]", "C(=O)O")][:rows]
    active = ["yes" if "N+" in text else "no" for text in smiles]
    names = [f"m{i}" for i in range(len(smiles))]
    return pd.DataFrame({"name": names, "smiles": smiles, "active": active, "size": map(len, smiles)})
