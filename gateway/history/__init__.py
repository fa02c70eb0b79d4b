"""Changes what there is to learn from: imports a historian's exports, and excludes spans of the journal."""
