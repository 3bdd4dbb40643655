"""The commands. Each imports what it needs when it runs, so that a job does not load the server."""
