# A tree with a house or with a five-cycle. Generated; the target GNN is trained first.
model: RGExplainer
data:
  name: ba_2motifs
