# Algorithm 1 with the settings of sections H.2 and H.3. It aims at accuracy alone: see docs/methods.md.
model:
  backbone: gcn
  explainer_backbone: gcn
  hidden_channels: 20
  num_layers: 3
  readout: max
  gate: false
  dropout: 0.0
  noise: 0.0
  refit_noise: 0.0
  decoys: 0.0
  edge_dropout: 0.0
  steadiness: 0.0
  edge_share: null
  l1: 0.001
  bilevel: true
  inner_steps: 20
  truncation: null
  reinit_every: 1
  inner_optimizer: adam
  inner_lr: 0.001
  inner_l2: 0.001
  lr: 0.001
  outer_l2: 0.001
  max_gradient_norm: null
  averaging: 0.0
  patience: 20
  refit_epochs: 200
data:
  batch_size: full
  structure: paper
  standardise: false
  edge_features: false
trainer:
  max_epochs: 100
