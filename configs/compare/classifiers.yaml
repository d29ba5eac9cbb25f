# RAGE's tables 2 (auc, mse), 3 (ap_class_mean, r2), 6 (GIB-edge) and 8 (seconds), and section D.4.
# All methods but RAGE-paper get the same input features.
methods:
  - RAGE
  - RAGE-paper
  - GCN
  - GAT
  - GIN
  - {name: GIN-64, like: GIN, model: {hidden_channels: 64}}
  - ExpertPool
  - SortPool
  - DropGNN
  - {name: DropGNN-GIN, like: DropGNN, model: {backbone: gin}}
  - GMT
  - GIB
  - GIB-edge
  - ProtGNN
  - LDS-GNN
  - VIB-GSL
  - GSAT
datasets:
  - {name: Mutagenicity, data: {name: Mutagenicity}, methods: {GSAT: {attention: nodes}}}
  - {name: PROTEINS, data: {name: PROTEINS_full}}
  - {name: IMDB-B, data: {name: IMDB-BINARY}}
  - {name: Sunglasses, data: {name: sunglasses}, methods: {RAGE: {edge_share: 0.05, hidden_channels: 16, explainer_backbone: gcn, lr: 0.01, inner_lr: 0.01, refit_epochs: 10, epochs: 20}}}
  - {name: Planted Clique, data: {name: planted_clique}}
  - {name: Tree of Life, data: {name: tree_of_life}}
published:
  auc:
    RAGE-paper: {Mutagenicity: 0.8952, PROTEINS: 0.852, IMDB-B: 0.8416, Sunglasses: 0.9936, Planted Clique: 0.9778}
    GCN: {Mutagenicity: 0.8682, PROTEINS: 0.8271, IMDB-B: 0.8149, Sunglasses: 0.7966, Planted Clique: 0.5289}
    GAT: {Mutagenicity: 0.8605, PROTEINS: 0.8231, IMDB-B: 0.8066, Sunglasses: 0.678, Planted Clique: 0.5178}
    GIN: {Mutagenicity: 0.8815, PROTEINS: 0.8265, IMDB-B: 0.8414, Sunglasses: 0.5525, Planted Clique: 0.8778}
    ExpertPool: {Mutagenicity: 0.8681, PROTEINS: 0.8133, IMDB-B: 0.832, Sunglasses: 0.9368, Planted Clique: 0.8}
    SortPool: {Mutagenicity: 0.8534, PROTEINS: 0.8276, IMDB-B: 0.8062, Sunglasses: 0.9326, Planted Clique: 0.5444}
    DropGNN: {Mutagenicity: 0.8486, PROTEINS: 0.8259, IMDB-B: 0.8473, Sunglasses: 0.5474, Planted Clique: 0.6966}
    GMT: {Mutagenicity: 0.8606, PROTEINS: 0.8219, IMDB-B: 0.8082, Sunglasses: 0.5232, Planted Clique: 0.5639}
    GIB: {Mutagenicity: 0.8553, PROTEINS: 0.8271, IMDB-B: 0.8221, Sunglasses: 0.613, Planted Clique: 0.5333}
    GIB-edge: {Mutagenicity: 0.8624}
    ProtGNN: {Mutagenicity: 0.8672, PROTEINS: 0.8121, IMDB-B: 0.8253, Planted Clique: 0.5778}
    LDS-GNN: {Mutagenicity: 0.8612, PROTEINS: 0.8173, IMDB-B: 0.8112, Planted Clique: 0.5412}
    VIB-GSL: {Mutagenicity: 0.8419, IMDB-B: 0.8111, Planted Clique: 0.5444}
