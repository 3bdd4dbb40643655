"""Checks with a person's own token that a repository is set up for plangate, and fixes what it can."""
