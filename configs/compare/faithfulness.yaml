# RAGE's figure 7: sufficiency, and also necessity, against the explanation's size.
measure: [faithfulness]
methods: [RAGE, RG-Explainer, RAGE-paper, GSAT, GIB, ProtGNN, GNNExplainer, PGExplainer, RCExplainer, TAGE,
  SubgraphX, CF2, random]
datasets:
  - {name: Mutagenicity, data: {name: Mutagenicity}, methods: {GSAT: {attention: nodes}}}
  - {name: PROTEINS, data: {name: PROTEINS_full}}
  - {name: IMDB-B, data: {name: IMDB-BINARY}}
