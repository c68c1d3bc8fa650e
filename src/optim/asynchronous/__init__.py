"""Searches that hand out one point at a time, and take results in any order."""
