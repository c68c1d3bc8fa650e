"""From a table of plant history to scores, the next values, and a model to keep."""
