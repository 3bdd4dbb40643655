"""The pages. They only read, and show a repository only to those whom GitHub gives access to it."""
