"""Explanations as pictures: molecules, pixel grids and networks, on one colour scale."""

import io
from typing import Any

import networkx as nx
import numpy as np
import torch
from matplotlib.collections import LineCollection
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from PIL import Image
from rdkit.Chem.Draw import rdMolDraw2D
from torch_geometric.explain import Explanation
from torch_geometric.utils import coalesce, scatter

SIZE = (420, 320)
COLOURS = LinearSegmentedColormap.from_list("influence", ["#ffffff", "#fdc086", "#e6550d"])
NETWORK_COLOURS = LinearSegmentedColormap.from_list("edges", ["#d0d4d9", "#fdae6b", "#d94801"])
MAX_DRAWN_EDGES = 500  # a larger network is cut to its most influential edges
MAX_NAMED_NODES = 30
MAX_NAME_LENGTH = 16


def draw(explanation: Explanation) -> Image.Image:
    """The graph, with each edge coloured from pale (influence 0) to dark orange (influence 1)."""
    ends, influence = explanation.edge_index.cpu(), explanation.edge_mask.detach().cpu()
    pairs, influence = coalesce(ends.sort(0).values, influence, reduce="max")
    loops = pairs[0] == pairs[1]
    pairs, influence = pairs[:, ~loops], influence[~loops]
    if "molecule" in explanation:
        return _molecule(explanation.molecule, pairs.T.tolist(), influence.tolist())
    if "pixels" in explanation:
        return _image(explanation.pixels, pairs, influence)
    return _network(explanation, pairs, influence)


def _molecule(molecule: Any, pairs: list[list[int]], influence: list[float]) -> Image.Image:
    drawer = rdMolDraw2D.MolDraw2DCairo(*SIZE)
    options: Any = drawer.drawOptions()
    options.useBWAtomPalette()
    options.highlightBondWidthMultiplier = 14
    colours = {
        bond.GetIdx(): COLOURS(value)[:3]
        for pair, value in zip(pairs, influence, strict=True)
        if (bond := molecule.GetBondBetweenAtoms(*pair)) is not None
    }
    prepared = rdMolDraw2D.PrepareMolForDrawing(molecule, addChiralHs=False, forceCoords=True)
    options.prepareMolsBeforeDrawing = False
    drawer.DrawMolecule(prepared, [], list(colours), {}, colours)
    drawer.FinishDrawing()
    return Image.open(io.BytesIO(drawer.GetDrawingText())).convert("RGB")


def _image(pixels: torch.Tensor, pairs: torch.Tensor, influence: torch.Tensor) -> Image.Image:
    """The image, and beside it the same tinted by the mean influence of each pixel's edges."""
    heat = scatter(influence.repeat(2), pairs.flatten(), dim_size=pixels.numel(), reduce="mean")
    heat = heat.view_as(pixels).numpy()[..., None] * 0.8
    grey = (pixels / pixels.max().clamp(min=1e-6)).numpy()[..., None].repeat(3, 2)
    both = np.hstack([grey, grey * (1 - heat) + heat * COLOURS(1.0)[:3]])
    height = round(SIZE[0] * both.shape[0] / both.shape[1])
    return Image.fromarray((both * 255).astype("uint8")).resize((SIZE[0], height), Image.Resampling.NEAREST)


def _network(explanation: Explanation, pairs: torch.Tensor, influence: torch.Tensor) -> Image.Image:
    shown = influence.argsort(stable=True)[-MAX_DRAWN_EDGES:]
    edges, values = pairs[:, shown].T.tolist(), influence[shown].numpy()
    nodes, centre = len(explanation.node_mask), explanation.get("centre")
    # Nodes that the cut leaves without edges would drift off, and squeeze the rest into a corner.
    is_whole, anchor = max(nodes, len(influence)) <= MAX_DRAWN_EDGES, edges[-1][0] if edges else 0
    graph = nx.empty_graph(nodes if is_whole else [anchor if centre is None else centre])
    graph.add_edges_from(sorted(edges))
    is_small = len(graph) <= 100 and nx.is_connected(graph)
    at = nx.kamada_kawai_layout(graph) if is_small else nx.spring_layout(graph, seed=0, iterations=30)
    figure = Figure((SIZE[0] / 100, SIZE[1] / 100), dpi=100)
    axes = figure.add_axes((0.02, 0.02, 0.96, 0.96))
    lines = [(at[a], at[b]) for a, b in edges]
    axes.add_collection(LineCollection(lines, colors=NETWORK_COLOURS(values), linewidths=0.8 + 2.4 * values))
    x, y = np.array(list(at.values())).T
    axes.scatter(x, y, s=min(22, 1500 / len(at)), c="#47515c", zorder=2)
    if centre is not None:
        axes.scatter(at[centre][0], at[centre][1], s=110, c="#2166ac", marker="s", zorder=3)
    if "node_names" in explanation:
        weight = explanation.node_mask[:, 0].tolist()
        for node in sorted(at, key=lambda n: -weight[n])[:MAX_NAMED_NODES]:
            name = str(explanation.node_names[node])[:MAX_NAME_LENGTH]
            axes.annotate(name, at[node], (3, 3), textcoords="offset points", size=7, parse_math=False)
    if len(shown) < len(influence):
        figure.text(0.01, 0.01, f"top {len(shown)} of {len(influence):,} edges", size=7)
    axes.margins(0.08)
    axes.set_axis_off()
    figure.savefig(buffer := io.BytesIO(), format="png")
    return Image.open(buffer).convert("RGB")
