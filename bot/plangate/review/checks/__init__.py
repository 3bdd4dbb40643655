"""Verdicts as the checks, comments and replies that users read."""
