# The evolution score of a species, from its protein network. It needs --data.path.
data:
  name: tree_of_life
