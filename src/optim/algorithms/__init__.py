"""One file an algorithm: its settings, its state, and compiled `ask` and `tell`."""
