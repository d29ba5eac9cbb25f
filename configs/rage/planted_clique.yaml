# Does a random graph hold a clique? Generated; --data.clique_size 8 is the easier set.
data:
  name: planted_clique
