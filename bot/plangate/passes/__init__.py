"""For each kind of subject: read the facts, ask the policy, and carry out what it decides."""
