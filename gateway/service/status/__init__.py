"""How the gateway stands: its mode and lock-out, its alarms, and their record in journal and metrics."""
