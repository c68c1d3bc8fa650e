"""The default optimiser: a plan of searches, and those that only it uses."""
