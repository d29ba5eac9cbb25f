# The paper's equations, with the settings of its released code.
model:
  class_path: RGExplainer
  init_args:
    max_nodes: 20
    size_weight: 0.01
    radius_weight: 0.1
    similarity_weight: 1.0
    context: 0.0
    evaluator_share: 0.0
    relative_loss: false
    hidden_channels: 64
    propagation_steps: 3
    alpha: 0.15
    use_embeddings: false
    episodes: 1
    rollouts: 5
    entropy_weight: 0.0
    locator_nodes: null
    locator_temperature: 1.0
    samples: 1
    ranking: order
    lr: 0.01
    updates_per_epoch: 1
    listwise_epochs: 10
    setwise_epochs: 25
    locator_epochs: 200
data:
  batch_size: 128
trainer:
  max_epochs: 30
