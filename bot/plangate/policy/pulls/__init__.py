"""What happens to a pull request, and to an entry of the merge queue."""
