# Every explainer on BA-2motifs.
measure: [prediction, explanation, faithfulness, stability, reproducibility, pictures]
methods: [RAGE, RG-Explainer, RAGE-paper, GSAT, GIB, ProtGNN, GNNExplainer, PGExplainer, RCExplainer, TAGE,
  SubgraphX, CF2, random]
datasets:
  - {name: BA-2motifs, data: {name: ba_2motifs}}
