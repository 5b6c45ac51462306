"""What is to be scored: the data, its folds, and how an estimator follows a subset."""
