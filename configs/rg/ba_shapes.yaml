# Houses on a Barabasi-Albert graph. Generated; the target GNN is trained first.
model: RGExplainer
data:
  class_path: NodeDataModule
  init_args:
    name: ba_shapes
