# RAGE's figures 6 and 10, as pictures.
seeds: [0]
measure: [prediction, pictures]
target: {target_backbone: gin}
methods: [RAGE, GIB, GNNExplainer, PGExplainer, RCExplainer, TAGE]
datasets:
  - {name: Sunglasses, data: {name: sunglasses}, methods: {RAGE: {edge_share: 0.05, hidden_channels: 16, explainer_backbone: gcn, lr: 0.01, inner_lr: 0.01, refit_epochs: 10, epochs: 20}}}
  - {name: Planted Clique, data: {name: planted_clique}}
