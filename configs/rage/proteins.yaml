# Is a protein an enzyme? Downloaded, unless --data.path is given.
data:
  name: PROTEINS_full
