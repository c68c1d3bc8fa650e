import numpy as np
import pandas as pd
import pytest
from sklearn.cluster import KMeans
from sklearn.preprocessing import scale

from qevo.models import GreyMICSelector
from qevo.workflows import Steps, fit_table, model_report, prepare
from qevo.workflows.data.splits import cross_validation
from qevo.workflows.pipeline.reduction import Clustering

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame(RNG.random((150, 3)), columns=["a", "b", "y"]).assign(
    brand=RNG.permutation(np.repeat(["big", "mid", "rare"], [100, 40, 10]))
)


def test_every_fold_holds_a_fifth_of_each_stratum():
    data = prepare(TABLE, "y", drop="brand", steps=Steps(stratify="Brand"))
    for split in cross_validation(data, 5, 2, 0):
        assert TABLE.brand[split.test.inputs.index].value_counts().tolist() == [20, 8, 2]


def test_clusters_stay_within_strata_and_follow_the_chosen_columns():
    found = pd.Series(Clustering(TABLE[["a"]], TABLE.brand, 12).labels())
    assert found.groupby(TABLE.brand).nunique().tolist() == [12, 12, 10]
    assert TABLE.brand.groupby(found).nunique().max() == 1
    assert TABLE.a.groupby(found).agg(np.ptp).max() < 0.15


def test_the_within_cluster_sum_of_squares_is_scikit_learns_inertia():
    found = Clustering(TABLE[["a", "b"]], TABLE.brand, 4).sums_of_squares()
    assert found.index.tolist() == [1, 2, 4, 8]
    assert found.loc[1].tolist() == pytest.approx([3, TABLE[["a", "b"]].size, 1])
    strata = [scale(np.unique(own[["a", "b"]], axis=0)) for _, own in TABLE.groupby("brand")]
    inertia = sum(KMeans(4, random_state=0).fit(points).inertia_ for points in strata)
    assert found["sum of squares"][4] == pytest.approx(inertia, rel=1e-3)
    data = prepare(TABLE, "y", drop="brand", steps=Steps(stratify="brand", reduce=4))
    page = model_report(fit_table(data, "linear", folds=2, repeats=1)).to_html()
    assert f"{found['sum of squares'][8]:.5g}" in page


def limits(*lines, key="Brand"):
    return Steps(limits=pd.DataFrame(lines, columns=[key, "column", "lower", "upper"]))


def test_a_limit_holds_for_its_own_brand_or_for_all():
    steps = limits(
        ["BIG", "a", 0.2, 0.8], ["mid", "a", 0.5, None], [None, "b", None, 0.9], ["new", "a", 0, 0]
    )
    data = prepare(TABLE, "y", steps=steps)
    kept = "b <= 0.9 and (brand != 'big' or 0.2 <= a <= 0.8) and (brand != 'mid' or a >= 0.5)"
    assert data.inputs.index.equals(TABLE.query(kept).index)
    assert "new, which no row has" in data.notes[0]
    assert "rare has no limits" in data.notes[1]


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        (limits(["big", "a", 0, 1], key="brnd"), "the table does not"),
        (limits(["big", "a", 1, 0]), "a low and then a high"),
        (limits(["big", "c", 0, 1]), "'c'"),
        (limits([None, "a", 2, 3]), "every row"),
        (Steps(separate=True), "two or more targets"),
    ],
)
def test_steps_that_cannot_be_meant_are_refused(steps, message):
    with pytest.raises(ValueError, match=message):
        prepare(TABLE, "y", steps=steps)


def test_the_octane_paper(data):
    table = pd.read_csv(data / "clean" / "octane_325.csv")
    groups = {"property": ["feed_*", "spent_*", "regen_*"]}
    selector = GreyMICSelector.paper(groups=groups, quota={"property": 6}, max_features=30)
    steps = Steps(selector=selector, rank_by="product_sulfur")
    rows = prepare(table, "product_ron", drop="ron_loss", time="none", steps=steps)
    model = fit_table(rows, "forest", {"n_estimators": 50}, folds=3)
    assert len(model.inputs_) <= 30
    assert model.held_out_["models"]["forest"]["metrics"]["product_ron"]["R²"]["mean"] > 0.925
