"""What several estimators use: scaling, weights, folds, decisions and training."""
