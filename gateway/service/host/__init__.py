"""What the service needs of its machine: threads, signals, logs, systemd and token files."""
