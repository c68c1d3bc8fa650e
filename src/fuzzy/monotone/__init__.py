"""The monotone ANFIS: a short sum of rules over ramps, each of which can only push one way."""
