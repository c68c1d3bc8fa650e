"""Forecasting a series from its own past and from other series."""
