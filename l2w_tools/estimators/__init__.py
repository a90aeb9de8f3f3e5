"""The public classes, in the style of scikit-learn."""

from l2w_tools.estimators.attack import SimilarDomainAttack
from l2w_tools.estimators.classifiers import (
    AdversarialTrainingClassifier,
    DistillationClassifier,
    Learn2WeightClassifier,
    SampleShieldingClassifier,
    SetTrainingClassifier,
    UndefendedClassifier,
    load_model,
)
from l2w_tools.estimators.hardened import HardenedClassifier

__all__ = [
    "AdversarialTrainingClassifier",
    "DistillationClassifier",
    "HardenedClassifier",
    "Learn2WeightClassifier",
    "SampleShieldingClassifier",
    "SetTrainingClassifier",
    "SimilarDomainAttack",
    "UndefendedClassifier",
    "load_model",
]
