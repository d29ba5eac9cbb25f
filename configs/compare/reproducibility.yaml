# RAGE's figure 4: a fresh GCN is trained on the explanations alone.
measure: [reproducibility]
methods: [RAGE, RG-Explainer, RAGE-paper, GSAT, GIB, ProtGNN, GNNExplainer, PGExplainer, RCExplainer, TAGE,
  SubgraphX, CF2, random]
datasets:
  - {name: Mutagenicity, data: {name: Mutagenicity}, methods: {GSAT: {attention: nodes}}}
  - {name: PROTEINS, data: {name: PROTEINS_full}}
  - {name: IMDB-B, data: {name: IMDB-BINARY}}
  - {name: Planted Clique, data: {name: planted_clique}}
