"""A fitted model in words and pictures."""
