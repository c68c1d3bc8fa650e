from .bp import BP as BP
from .bp import BPClassifier as BPClassifier
from .bp import BPRegressor as BPRegressor
from .search_cv import EvolutionSearchCV as EvolutionSearchCV
from .svr import MixedKernelSVR as MixedKernelSVR
