"""RG-Explainer against a literal implementation, and against PyG's GNNExplainer.

python -m benchmarks.rg_speed DATA_FOLDER
"""

import argparse
from functools import partial
from pathlib import Path

import torch
from torch_geometric.data import Data
from torch_geometric.explain import Explainer, GNNExplainer

from benchmarks import published
from benchmarks import reference_rg as reference
from benchmarks.measuring import quiet_trainer, side_by_side, timed
from rage_lightning import GraphDataModule, NodeDataModule, RGExplainer
from rage_lightning.rg.episodes import Episodes, grow, sampling
from rage_lightning.rg.policy import Policy

UPDATES, SEEDS_PER_UPDATE, SAMPLED = 30, 128, 32  # the paper's schedule, and how much of it is timed


def node_task(folder: Path, name: str) -> str:
    target, (graph, index) = published.load_model(folder, name), published.load_nodes(folder, name)
    model, data = RGExplainer(target=target), NodeDataModule(graph, instances=index)
    fit = timed(partial(quiet_trainer(model.default_epochs).fit, model, data))
    balls = data.instances.take(index[:SAMPLED])
    singles = map(balls.take, torch.arange(SAMPLED).split(1))
    instances = [reference.Instance(Data(one.x, one.edge_index), target, int(one.centre)) for one in singles]
    generator, policy = reference.Generator(graph.num_features), Policy(graph.num_features, 0, 64, 3, 0.15)
    policy.load_state_dict(generator.state_dict())

    def one_by_one() -> None:
        for instance in instances:
            instance.episode(generator, [instance.centre])

    def together() -> None:
        start = Episodes.start(balls, balls.centres.repeat_interleave(model.episodes))
        grow(
            start,
            partial(policy, policy.inputs(balls.x, balls.x)),
            sampling(start, torch.arange(len(start))),
            20,
        )

    theirs, ours = side_by_side([one_by_one, together])
    update = timed(lambda: sum(one.policy_loss(generator, one.centre) for one in instances).backward())
    schedule = update / SAMPLED * SEEDS_PER_UPDATE * UPDATES
    ratio = theirs * model.episodes / ours
    return f"{name}: {ratio:.0f}x the episodes a second; fit {fit:.1f} s against {schedule:.0f} s"


def explaining(folder: Path, name: str) -> str:
    target, (graphs, explained) = published.load_model(folder, name), published.load_graphs(folder, name)
    model = RGExplainer(target=target)
    quiet_trainer(model.default_epochs).fit(model, GraphDataModule(graphs))
    config = {"mode": "multiclass_classification", "task_level": "graph", "return_type": "raw"}
    pygs, few = Explainer(target, GNNExplainer(), "model", config, edge_mask_type="object"), explained[:5]
    theirs, ours = side_by_side(
        [
            lambda: [pygs(g.x, g.edge_index, batch=torch.zeros(len(g.x), dtype=torch.long)) for g in few],
            lambda: model.explain(explained),
        ]
    )
    return f"{name}: {len(explained) / ours:.0f} graphs a second against {len(few) / theirs:.1f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds pgexplainer/ and tu/Mutagenicity/")
    folder = parser.parse_args().folder
    torch.manual_seed(0)
    for name in ("tree_cycles", "ba_shapes"):
        print(node_task(folder, name), flush=True)
    print(explaining(folder, "mutagenicity"))


if __name__ == "__main__":
    main()
