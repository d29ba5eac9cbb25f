# Does the face wear sunglasses? Downloaded, unless --data.path is given.
data:
  name: sunglasses
