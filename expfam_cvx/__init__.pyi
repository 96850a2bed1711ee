from .errors import ExpfamError as ExpfamError
from .errors import ExpfamWarning as ExpfamWarning
from .errors import InputError as InputError
from .errors import KernelError as KernelError
from .errors import NoOptimumError as NoOptimumError
from .errors import NotCertifiedError as NotCertifiedError
from .errors import NotSeparableError as NotSeparableError
from .errors import TooLargeError as TooLargeError
