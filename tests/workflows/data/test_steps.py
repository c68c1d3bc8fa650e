import numpy as np
import pandas as pd

from qevo.models import GreyMICSelector
from qevo.workflows import Steps, fit_table, prepare
from qevo.workflows.data.splits import cross_validation
from qevo.workflows.pipeline.reduction import clusters

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame(RNG.random((150, 3)), columns=["a", "b", "y"]).assign(
    brand=RNG.permutation(np.repeat(["big", "mid", "rare"], [100, 40, 10]))
)


def test_every_fold_holds_a_fifth_of_each_stratum():
    data = prepare(TABLE, "y", drop="brand", steps=Steps(stratify="Brand"))
    for split in cross_validation(data, 5, 2, 0):
        assert TABLE.brand[split.test.inputs.index].value_counts().tolist() == [20, 8, 2]


def test_clusters_stay_within_strata_and_follow_the_chosen_columns():
    found = pd.Series(clusters(TABLE[["a"]], TABLE.brand, 12))
    assert found.groupby(TABLE.brand).nunique().tolist() == [12, 12, 10]
    assert TABLE.brand.groupby(found).nunique().max() == 1
    assert TABLE.a.groupby(found).agg(np.ptp).max() < 0.15


def test_the_octane_paper(data):
    table = pd.read_csv(data / "clean" / "octane_325.csv")
    groups = {"property": ["feed_*", "spent_*", "regen_*"]}
    selector = GreyMICSelector.paper(groups=groups, quota={"property": 6}, max_features=30)
    steps = Steps(selector=selector, rank_by="product_sulfur")
    rows = prepare(table, "product_ron", drop="ron_loss", time="none", steps=steps)
    model = fit_table(rows, "forest", {"n_estimators": 50}, folds=3)
    assert len(model.inputs_) <= 30
    assert model.held_out_["models"]["forest"]["metrics"]["product_ron"]["R²"]["mean"] > 0.925
