"""Outlines of configuration files."""
