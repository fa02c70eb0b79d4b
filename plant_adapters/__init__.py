"""Ways to reach a plant, behind one small protocol."""
