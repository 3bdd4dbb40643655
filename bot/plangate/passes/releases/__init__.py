"""The pass over an environment's releases."""
