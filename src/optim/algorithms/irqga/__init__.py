"""The improved real-coded quantum genetic algorithm: Guo's five strategies, in two settings."""
