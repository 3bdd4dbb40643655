"""Every rule. These functions decide from a snapshot of the records, and do no I/O."""
