# 3 x 3 grids on a binary tree. Generated; the target GNN is trained first.
model: RGExplainer
data:
  class_path: NodeDataModule
  init_args:
    name: tree_grid
