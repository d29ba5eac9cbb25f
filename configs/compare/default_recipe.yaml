# Our default RAGE on the graph sets, with five seeds.
seeds: [0, 1, 2, 3, 4]
measure: [prediction, explanation, checks]
methods: [RAGE]
datasets:
  - {name: Mutagenicity, data: {name: Mutagenicity}}
  - {name: PROTEINS, data: {name: PROTEINS_full}}
  - {name: IMDB-B, data: {name: IMDB-BINARY}}
  - {name: BA-2motifs, data: {name: ba_2motifs}}
  - {name: Planted Clique, data: {name: planted_clique}}
  - {name: Planted Clique 8, data: {name: planted_clique, clique_size: 8}}
  - {name: Sunglasses, data: {name: sunglasses}, methods: {RAGE: {edge_share: 0.05, hidden_channels: 16, explainer_backbone: gcn, lr: 0.01, inner_lr: 0.01, refit_epochs: 10, epochs: 20}}}
