"""The objectives as scikit-learn estimators."""

from expfam_cvx.estimators.kernel_machines import KernelClassifier, KernelNoveltyDetector

__all__ = ["KernelClassifier", "KernelNoveltyDetector"]
