"""`gateway explore`: the explorer, its map, and the planners that find a way across the map."""
