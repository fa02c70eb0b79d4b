"""The operator console: a page that the gateway serves, and what feeds it. docs/console.md describes it."""
