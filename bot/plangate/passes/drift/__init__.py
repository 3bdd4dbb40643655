"""The pass over an environment's drift."""
