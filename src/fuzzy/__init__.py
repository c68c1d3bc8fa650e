"""Fuzzy inference and the ANFIS estimators."""
