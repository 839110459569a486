"""The researcher's bench: tuning, comparing, explaining and backtesting on the pipeline's own folds."""

from typing import Literal

Rival = Literal["random_forest", "extra_trees", "adaboost", "lstm", "cnn"]
"""The models that a comparison adds on request. It stands here, where the command line can afford it."""
