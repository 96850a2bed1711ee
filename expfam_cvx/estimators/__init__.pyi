from .drop_in import SVR as SVR
from .drop_in import OneClassSVM as OneClassSVM
from .kernel_machines import KernelClassifier as KernelClassifier
from .kernel_machines import KernelNoveltyDetector as KernelNoveltyDetector
from .one_against_one import SVC as SVC
from .one_against_one import NuSVC as NuSVC
