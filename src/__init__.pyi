from . import optim as optim
from .optim.api import maximize as maximize
from .optim.api import minimize as minimize
from .optim.result import Interrupted as Interrupted
from .optim.result import Result as Result
from .optim.study.api import benchmark as benchmark
