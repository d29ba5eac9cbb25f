# RAGE's tables 4 (single), 5 (keep) and 7 (backbones), for the paper's recipe and for our default.
measure: [prediction, explanation]
methods:
  - RAGE
  - {name: RAGE (single-level), like: RAGE, model: {bilevel: false}}
  - {name: RAGE (GAT), like: RAGE, model: {backbone: gat}}
  - {name: RAGE (GIN), like: RAGE, model: {backbone: gin}}
  - RAGE-paper
  - RAGE-single
  - RAGE-keep
  - {name: RAGE-paper (GAT), like: RAGE-paper, model: {backbone: gat, explainer_backbone: gat}}
  - {name: RAGE-paper (GIN), like: RAGE-paper, model: {backbone: gin, explainer_backbone: gin}}
datasets:
  - {name: Mutagenicity, data: {name: Mutagenicity}}
  - {name: PROTEINS, data: {name: PROTEINS_full}}
  - {name: IMDB-B, data: {name: IMDB-BINARY}}
  - {name: Sunglasses, data: {name: sunglasses}, methods: {RAGE: {edge_share: 0.05, hidden_channels: 16, explainer_backbone: gcn, lr: 0.01, inner_lr: 0.01, refit_epochs: 10, epochs: 20}}}
  - {name: Planted Clique, data: {name: planted_clique}}
  - {name: Tree of Life, data: {name: tree_of_life}}
published:
  auc:
    RAGE-paper: {Mutagenicity: 0.8952, PROTEINS: 0.852, IMDB-B: 0.8416, Sunglasses: 0.9936, Planted Clique: 0.9778}
    RAGE-single: {Mutagenicity: 0.8879, PROTEINS: 0.8405, IMDB-B: 0.8226, Sunglasses: 0.9523, Planted Clique: 0.8667}
    RAGE-keep: {Mutagenicity: 0.8576, PROTEINS: 0.8447, IMDB-B: 0.8346, Sunglasses: 0.7066, Planted Clique: 0.9778}
    RAGE-paper (GAT): {Mutagenicity: 0.888, PROTEINS: 0.8405, IMDB-B: 0.8376, Sunglasses: 0.9595, Planted Clique: 0.9533}
    RAGE-paper (GIN): {Mutagenicity: 0.8946, PROTEINS: 0.8494, IMDB-B: 0.8614, Sunglasses: 0.9008, Planted Clique: 1}
