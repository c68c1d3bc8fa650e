"""Backpropagation networks."""
