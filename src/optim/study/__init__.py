"""Studies: several optimisers on several functions, run many times and compared."""
