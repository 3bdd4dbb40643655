"""The files that put a repository under plangate, worked out from what it has."""
