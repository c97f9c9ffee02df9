"""Named measures to predictions."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from heartage_model.age.estimator import HeartAge, estimate_heart_age
    from heartage_model.age.fitting import fit_model
    from heartage_model.age.model import Model, load_model
    from heartage_model.errors import InputError

__all__ = ["HeartAge", "InputError", "Model", "estimate_heart_age", "fit_model", "load_model"]
_HOMES = {
    "HeartAge": "age.estimator",
    "InputError": "errors",
    "Model": "age.model",
    "estimate_heart_age": "age.estimator",
    "fit_model": "age.fitting",
    "load_model": "age.model",
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that `heartage --help` loads no numerical library."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
