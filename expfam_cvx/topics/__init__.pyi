from .density import Density as Density
from .density import fit_density as fit_density
from .domain import Domain as Domain
from .entropy import MaxEntropy as MaxEntropy
from .family import LogPartition as LogPartition
from .family import log_partition as log_partition
from .methods import Trace as Trace
from .methods import trace as trace
