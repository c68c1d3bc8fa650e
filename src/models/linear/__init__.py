"""Linear and logistic regression, the plain baseline."""
