"""How agents and operators reach a running gateway: HTTP and WebSocket, with tokens, TLS and limits."""
