"""An estimator together with every step that is learned from training rows."""
