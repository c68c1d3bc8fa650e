"""Local search by finite differences: BFGS, and SQP under constraints."""
