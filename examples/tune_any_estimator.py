"""Tune a scikit-learn pipeline where you would have used GridSearchCV."""

from sklearn.datasets import load_wine
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from qevo.models import EvolutionSearchCV
from qevo.optim import Real

space = {
    "svc__C": Real(1e-2, 1e3, log=True),
    "svc__gamma": Real(1e-4, 1, log=True),
    "svc__kernel": ["rbf", "poly"],
}
search = EvolutionSearchCV(make_pipeline(StandardScaler(), SVC()), space, max_evals=40)
search.fit(*load_wine(return_X_y=True))
print(f"accuracy {search.best_score_:.3f} with {search.best_params_}")
