# Does the face wear sunglasses? Downloaded, unless --data.path is given.
# Each graph has 3,840 nodes, so the networks are narrow. Sums over eight neighbours learn poorly.
data:
  name: sunglasses
model:
  edge_share: 0.05  # glasses are small; at the default the influence spills over the background
  hidden_channels: 16
  explainer_backbone: gcn
  lr: 0.01
  inner_lr: 0.01
  refit_epochs: 10
trainer:
  max_epochs: 20
