"""Changes what there is to learn from, while no service runs: imports, exclusions and archives."""
