"""The running gateway. `loop` is the step, `server` puts the parts together, and each other file is one part."""
