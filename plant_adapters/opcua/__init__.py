"""A plant on an OPC UA server."""
