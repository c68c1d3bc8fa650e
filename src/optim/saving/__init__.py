"""Checkpoints, and the fingerprints that tie them to an objective."""
