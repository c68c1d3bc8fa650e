from .system import Premises as Premises
from .system import SugenoSystem as SugenoSystem
from .training import paper_problem as paper_problem
