"""From transitions to a model of the plant with error bars. NumPy alone, so that it is quick to load."""
