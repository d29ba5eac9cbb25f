# Every method, briefly, on generated data. It shows that they run, not how well.
seeds: [0]
measure: [prediction, explanation]
seconds: 20
target: {target_epochs: 5}
datasets:
  - {name: demo, data: {name: demo, count: 40, split_seed: 1}}
methods:
  - {name: RAGE, epochs: 2, model: {refit_epochs: 1}}
  - {name: RAGE-paper, epochs: 2, model: {refit_epochs: 1}}
  - {name: RAGE-single, epochs: 2, model: {refit_epochs: 1}}
  - {name: RAGE-keep, epochs: 2, model: {refit_epochs: 1}}
  - {name: GCN, epochs: 2}
  - {name: GAT, epochs: 2}
  - {name: GIN, epochs: 2}
  - {name: SortPool, epochs: 2}
  - {name: ExpertPool, epochs: 2}
  - {name: DropGNN, epochs: 2}
  - {name: GMT, epochs: 2}
  - {name: GIB, epochs: 2}
  - {name: GIB-edge, epochs: 2, model: {gib_epochs: 2}}
  - {name: ProtGNN, epochs: 2, model: {prototypes: 1, rollouts: 1}}
  - {name: LDS-GNN, epochs: 2}
  - {name: VIB-GSL, epochs: 2}
  - {name: GSAT, epochs: 2}
  - {name: RG-Explainer, epochs: 1, model: {updates_per_epoch: 2, evaluator_epochs: 1}}
  - {name: RG-Explainer-paper, epochs: 1, model: {listwise_epochs: 1, setwise_epochs: 1, locator_epochs: 1, max_nodes: 6}}
  - {name: GNNExplainer, model: {steps: 10}}
  - {name: PGExplainer, epochs: 2}
  - {name: RCExplainer, epochs: 2}
  - {name: TAGE, epochs: 2}
  - {name: SubgraphX, model: {rollouts: 1, orderings: 4}}
  - {name: CF2, model: {steps: 10}}
  - random
