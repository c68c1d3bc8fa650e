"""Searching noisy objectives, whose best values are mostly luck."""
