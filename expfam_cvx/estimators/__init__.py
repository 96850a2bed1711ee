"""scikit-learn's support vector machines made exact, and any objective as an estimator."""

from expfam_cvx.estimators.drop_in import SVR, OneClassSVM
from expfam_cvx.estimators.kernel_machines import KernelClassifier, KernelNoveltyDetector
from expfam_cvx.estimators.one_against_one import SVC, NuSVC

__all__ = ["SVC", "SVR", "KernelClassifier", "KernelNoveltyDetector", "NuSVC", "OneClassSVM"]
