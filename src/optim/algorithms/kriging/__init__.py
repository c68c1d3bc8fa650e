"""Bayesian optimisation, for budgets of tens to hundreds."""
