"""The pandas and scikit-learn scripts that performance.py sets beside qevo's commands."""

import sys

import joblib
import pandas as pd


def read(path, target):
    table = pd.read_csv(path)
    return pd.get_dummies(table.drop(columns=target), dtype=float), table[target]


def new_model(kind):
    from sklearn import compose, ensemble, neural_network, pipeline, preprocessing, svm

    if kind == "forest":
        return ensemble.RandomForestRegressor(random_state=0)
    model = svm.SVR() if kind == "svr" else neural_network.MLPRegressor(random_state=0)
    steps = pipeline.make_pipeline(preprocessing.StandardScaler(), model)
    return compose.TransformedTargetRegressor(steps, transformer=preprocessing.StandardScaler())


def fit(path, target, kind, out, folds):
    from sklearn.model_selection import KFold, cross_val_score

    X, y = read(path, target)
    splits = KFold(int(folds), shuffle=True, random_state=0)
    print(cross_val_score(new_model(kind), X, y, cv=splits).mean())
    joblib.dump(new_model(kind).fit(X, y), out)


def predict(model, path, out):
    model, table = joblib.load(model), pd.read_csv(path)
    table.assign(predicted=model.predict(table[model.feature_names_in_])).to_csv(out, index=False)


def compare(path, target, runs):
    from sklearn.model_selection import ShuffleSplit, cross_val_score

    (X, y), splits = read(path, target), ShuffleSplit(int(runs), test_size=0.2, random_state=0)
    for kind in ("svr", "bp", "forest"):
        print(kind, cross_val_score(new_model(kind), X, y, cv=splits).mean())


def select(path, target):
    from sklearn.feature_selection import mutual_info_regression

    X, y = read(path, target)
    print(pd.Series(mutual_info_regression(X, y, random_state=0), X.columns).nlargest(20))


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
