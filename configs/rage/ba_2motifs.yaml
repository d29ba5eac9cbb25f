# A tree with a house or with a five-cycle. Generated.
data:
  name: ba_2motifs
