"""Pareto fronts: what a search with several objectives returns, and how it is shown."""
