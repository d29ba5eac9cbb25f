# Every explainer on Mutagenicity: RAGE's figure 5 (stability), with all other measurements.
measure: [prediction, explanation, faithfulness, stability, reproducibility, pictures]
methods: [RAGE, RG-Explainer, RAGE-paper, GSAT, GIB, ProtGNN, GNNExplainer, PGExplainer, RCExplainer, TAGE,
  SubgraphX, CF2, random]
datasets:
  - {name: Mutagenicity, data: {name: Mutagenicity}, methods: {GSAT: {attention: nodes}}}
