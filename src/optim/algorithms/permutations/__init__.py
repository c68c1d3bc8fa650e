"""Searching among permutations: the moves, and simulated annealing with them."""
