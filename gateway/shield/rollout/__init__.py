"""Rolls an action, then the backup, through the learned plant until it is back in known_safe.

The best estimate is one path through the means. The bound comes from particles: for each learned quantity, a path
that is pushed up, and one that is pushed down, by its noise and by the model's ignorance. The backup steers each.
"""
