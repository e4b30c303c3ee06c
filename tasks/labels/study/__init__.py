"""Studies of a user's labels: every encoder with every seed, and a report."""
