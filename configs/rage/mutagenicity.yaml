# Is a molecule mutagenic? Downloaded, unless --data.path is given.
data:
  name: Mutagenicity
