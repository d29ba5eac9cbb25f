# Downloaded, unless --data.path is given. The target GNN is trained first.
model: RGExplainer
data:
  name: Mutagenicity
