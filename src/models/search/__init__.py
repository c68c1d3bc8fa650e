"""Hyperparameter search for any estimator."""
