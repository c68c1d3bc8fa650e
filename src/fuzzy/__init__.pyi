from .system import Premises as Premises
from .system import SugenoSystem as SugenoSystem
from .training import paper_problem as paper_problem
from .anfis import ANFISClassifier as ANFISClassifier
from .anfis import ANFISRegressor as ANFISRegressor
from .estimator import ANFIS as ANFIS
