"""Edge-weighted networks. Nothing here knows of Lightning or of the two methods."""
