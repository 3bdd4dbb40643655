"""Wiring: configuration, the loop of passes, logs and metrics."""
