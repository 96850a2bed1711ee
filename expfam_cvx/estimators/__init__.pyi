from .extra_rows import by_rows as by_rows
from .kernel_machines import KernelClassifier as KernelClassifier
from .kernel_machines import KernelNoveltyDetector as KernelNoveltyDetector
from .kernel_machines import KernelRegressor as KernelRegressor
from .one_against_one import SVC as SVC
from .one_against_one import NuSVC as NuSVC
from .single_machines import SVR as SVR
from .single_machines import OneClassSVM as OneClassSVM
