"""A plan as findings, annotations and a diff."""
