"""Calling users' objectives and constraints, and checking what they return."""
