"""Getting a plant ready to be served: `gateway init --endpoint`, `gateway certificate` and `gateway check`."""
