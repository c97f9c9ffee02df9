"""Does a marker predict events? The outcome protocol of CARDINAL (Gabriel et al.), for any column of a table."""

from heartage_model.outcomes.downstream import fit_cox_models, fit_horizon_classifiers, fit_prefixes
from heartage_model.outcomes.endpoint import mace
from heartage_model.outcomes.evaluation import evaluate

__all__ = ["evaluate", "fit_cox_models", "fit_horizon_classifiers", "fit_prefixes", "mace"]
