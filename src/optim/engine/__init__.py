"""The compiled part of a search: its budget, its records and its loop."""
