# Every explainer on BA-2motifs.
measure: [prediction, explanation, faithfulness, stability, reproducibility, pictures]
methods: [RAGE, RG-Explainer, RAGE-paper, GSAT, GIB, ProtGNN, GNNExplainer, PGExplainer, RCExplainer, TAGE,
  SubgraphX, CF2, random,
  # Our triangle counts give a house away with no edge kept. GSAT's paper has constant features.
  {name: GSAT-plain, like: GSAT, data: {structure: none}}]
datasets:
  - {name: BA-2motifs, data: {name: ba_2motifs}}
