"""The running gateway. Start at `loop`, which is one step. `parts` wires up the folders, and `running` starts them."""
