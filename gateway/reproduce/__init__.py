"""The experiments of the two papers that the gateway is built on."""
