"""The passes over a pull request and over an entry of the merge queue."""
