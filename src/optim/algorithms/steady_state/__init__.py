"""The search for many workers and a large budget, which never waits for a result."""
