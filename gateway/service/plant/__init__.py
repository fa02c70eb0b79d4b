"""The plant as the control loop sees it: readouts, commands, and the clock between them."""
