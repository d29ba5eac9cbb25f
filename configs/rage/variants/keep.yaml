# RAGE-keep: the predictor is never re-initialised. Lay it over paper.yaml.
model:
  reinit_every: null
