"""Timestamps as people write them, and even steps of time."""
