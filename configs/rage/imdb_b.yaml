# The genre of an actor's collaboration network. Downloaded, unless --data.path is given.
data:
  name: IMDB-BINARY
