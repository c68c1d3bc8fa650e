"""Friedman's multivariate adaptive regression splines."""
