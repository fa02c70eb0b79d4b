"""From transitions to a model of the plant with error bars."""
