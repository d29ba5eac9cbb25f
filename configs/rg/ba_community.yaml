# Two BA-Shapes graphs with different features. Generated; the target GNN is trained first.
model: RGExplainer
data:
  class_path: NodeDataModule
  init_args:
    name: ba_community
