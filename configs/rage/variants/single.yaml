# RAGE-single: one loss for both networks. Lay it over paper.yaml for the ablation in the paper.
model:
  bilevel: false
