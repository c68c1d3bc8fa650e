"""Choosing inputs by grey relational grade and the maximal information coefficient."""
