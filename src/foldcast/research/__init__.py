"""The researcher's bench: tuning, comparing, explaining and backtesting on the pipeline's own folds."""
