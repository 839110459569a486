"""The register of models. A library is imported only when one of its models is needed."""

from importlib import import_module

from foldcast.models.base import Model

MODELS = {
    "lightgbm": "foldcast.models.lightgbm:LightGBM",
    "xgboost": "foldcast.models.xgboost:XGBoost",
    "catboost": "foldcast.models.catboost:CatBoost",
    "naive": "foldcast.models.naive:Naive",
    "ridge": "foldcast.models.scikit:Linear",
    "random_forest": "foldcast.models.scikit:RandomForest",
    "extra_trees": "foldcast.models.scikit:ExtraTrees",
    "adaboost": "foldcast.models.scikit:AdaBoost",
    "lstm": "foldcast.models.neural:Lstm",
    "cnn": "foldcast.models.neural:Cnn",
}


def model_class(name: str) -> type[Model]:
    module, _, attribute = MODELS[name].partition(":")
    return getattr(import_module(module), attribute)
