# The classifiers with the RAGE paper's input features in place of ours: node labels, or else one-hot degrees.
methods: [RAGE, GCN, GAT, GIN, ExpertPool, SortPool, GMT, GIB, ProtGNN, LDS-GNN, VIB-GSL]
datasets:
  - {name: PROTEINS (paper), data: {name: PROTEINS_full, structure: paper, standardise: false}}
  - {name: IMDB-B (paper), data: {name: IMDB-BINARY, structure: paper, standardise: false}}
