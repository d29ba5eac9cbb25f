# RAGE's figure 8, and the noisy rows of its tables 4, 6 and 7: AUC with random edges added.
measure: [prediction, explanation]
methods:
  - RAGE
  - RAGE-paper
  - RAGE-single
  - {name: RAGE-paper (GAT), like: RAGE-paper, model: {backbone: gat, explainer_backbone: gat}}
  - {name: RAGE-paper (GIN), like: RAGE-paper, model: {backbone: gin, explainer_backbone: gin}}
  - GCN
  - GIN
  - ExpertPool
  - GIB
  - GIB-edge
datasets:
  - {name: Mutagenicity@1, data: {name: Mutagenicity, noise_edges: 1}}
  - {name: Mutagenicity@2, data: {name: Mutagenicity, noise_edges: 2}}
  - {name: Mutagenicity@4, data: {name: Mutagenicity, noise_edges: 4}}
  - {name: Mutagenicity@8, data: {name: Mutagenicity, noise_edges: 8}}
  - {name: Mutagenicity@16, data: {name: Mutagenicity, noise_edges: 16}}
  - {name: Mutagenicity@32, data: {name: Mutagenicity, noise_edges: 32}}
published:
  auc:
    RAGE-paper: {Mutagenicity@1: 0.8824, Mutagenicity@2: 0.8706, Mutagenicity@4: 0.8657, Mutagenicity@8: 0.8534, Mutagenicity@16: 0.8454, Mutagenicity@32: 0.8396}
