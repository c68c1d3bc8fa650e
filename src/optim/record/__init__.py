"""A run's evaluations as a table: giving them to the user, taking them back, and showing them."""
