"""The forward pass beside brute force, and the backward pass beside R earth."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from qevo.models import MARSRegressor
from qevo.models.mars.basis import Basis
from qevo.models.mars.knots import KnotGrid, best_knot, new_cache, sweep
from qevo.models.mars.pruning import coefficients, prune
from qevo.models.mars.terms import LEFT, LINEAR, RIGHT, Factor, from_tables

CASES = [(name, degree) for name in ("trees", "ozone1") for degree in (1, 2)]


def reference(data, name, degree):
    folder, case = data.parent / "reference" / "earth", f"{name}_deg{degree}"
    X = pd.read_csv(folder / f"{name}.csv")
    y = X.pop({"trees": "Volume", "ozone1": "O3"}[name])
    parts = {p: pd.read_csv(folder / f"{case}_{p}.csv") for p in ("terms", "pruning", "evimp")}
    return X, y, parts


@given(st.integers(0, 10**6), st.sampled_from([8, 512]), st.integers(1, 5))
def test_the_updates_find_the_knot_that_least_squares_finds(seed, max_knots, n_outputs):
    rng = np.random.default_rng(seed)
    X, Y = rng.lognormal(size=(60, 3)).round(1), rng.normal(size=(60, n_outputs))
    weights, parent = rng.uniform(0.5, 2, 60), (Factor(0, RIGHT, 0.5),)
    grid, basis = KnotGrid.over(X, max_knots), Basis(X, Y, weights, 8)
    basis.add(parent)
    rows = np.flatnonzero(column := basis.column(parent)).astype(np.uint32)
    cache, seen = new_cache(grid, column[rows], rows, weights, 1, 2), 0

    def gain(j, k):
        shapes = [LINEAR] if k == grid.starts[j] else [LEFT, RIGHT]
        terms = basis.terms + [(*parent, Factor(j, shape, grid.knots[k])) for shape in shapes]
        design, target = np.array(list(map(basis.column, terms))).T, Y * basis.root_weights[:, None]
        return basis.rss - ((target - design @ np.linalg.lstsq(design, target)[0]) ** 2).sum()

    for term in [(Factor(1, LEFT, 1.2),), (*parent, Factor(2, LINEAR, 0.0))]:
        basis.add(term)
        unseen, seen = basis.vectors[seen : len(basis)], len(basis)
        products = sweep(grid, cache, column[rows], rows, basis.residuals, unseen)
        found, *where = best_knot(grid.starts, cache, products, np.array([False, True, True]), 0.0)
        candidates = [
            (j, k)
            for j in (1, 2)
            for k in range(grid.starts[j], grid.starts[j + 1])
            if cache.allowed[k] or k == grid.starts[j]
        ]
        assert found == pytest.approx(gain(*where), rel=1e-6)
        assert found == pytest.approx(max(gain(*each) for each in candidates), rel=1e-6)


def test_knots_keep_their_distance_from_each_other_and_the_ends():
    X, ones = np.arange(40.0)[:, None], np.ones(40)
    cache = new_cache(KnotGrid.over(X, 512), ones, np.arange(40, dtype=np.uint32), ones, 5, 8)
    assert np.flatnonzero(cache.allowed).tolist() == [9, 14, 19, 24, 29]


@pytest.mark.parametrize(("name", "degree"), CASES)
def test_given_its_forward_terms_pruning_equals_earths(data, name, degree):
    X, y, earth = reference(data, name, degree)
    shapes, knots = (earth["terms"].filter(like=part).to_numpy() for part in ("dir_", "cut_"))
    basis = Basis(X.to_numpy(float), y.to_numpy(float)[:, None], np.ones(len(X)), len(shapes))
    assert all(map(basis.add, from_tables(shapes, knots * (shapes != LINEAR))[1:]))
    pruning = prune(basis, len(X), degree + 1)

    subsets = [" ".join(map(str, np.flatnonzero(subset) + 1)) for subset in pruning.subsets]
    assert subsets == list(earth["pruning"]["terms"])
    assert pruning.rss == pytest.approx(earth["pruning"]["rss"], rel=1e-10)
    assert pruning.gcv == pytest.approx(earth["pruning"]["gcv"], rel=1e-10)
    fitted = coefficients(basis, pruning.kept)[0]
    assert fitted == pytest.approx(earth["terms"]["coef"].dropna().to_numpy(), rel=1e-9)
    importances = earth["evimp"].set_index("variable").loc[X.columns, ["nsubsets", "gcv", "rss"]]
    assert pruning.importances(shapes != 0) == pytest.approx(importances.to_numpy().T, rel=1e-9)


@pytest.mark.parametrize(("name", "degree"), CASES)
def test_from_scratch_gcv_is_near_earths_or_lower(data, name, degree):
    X, y, earth = reference(data, name, degree)
    model = MARSRegressor(max_degree=degree).fit(X, y)
    assert model.gcv_ <= 1.02 * earth["pruning"]["gcv"].min()
    assert model.rss_ == pytest.approx(((model.predict(X) - y) ** 2).sum())
