"""A repository's roots, their inputs, and the roots that a change reaches."""
