"""Evaluations, their checkpoints, and the fingerprints that tie those to an objective."""
