"""Getting batches evaluated: here or on workers, with a log and a progress bar."""
