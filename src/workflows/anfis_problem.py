"""Training ANFIS on a table, as a function to compare optimisers on."""

from ..fuzzy import paper_problem
from ..optim.functions import Function
from ..tables.encoding import encode, learn_inputs
from .data.dataset import Dataset


def anfis_function(data: Dataset, n_rules: int = 7) -> Function:
    """The training MSE of every parameter, searched around the rules extracted from the data.

    The one output fits the class numbers, or a quantity scaled to a variance of 1.
    """
    if data.targets.shape[1] > 1:
        raise ValueError("this ANFIS has one output, so name one target")
    data = data.for_training()
    if data.task == "regress":
        y = (data.y - data.y.mean()) / data.y.std(ddof=0)
    elif data.ordered or len(data.labels) == 2:
        y = data.y.map(data.labels.index)
    else:
        listed = ",".join(data.labels)
        raise ValueError(f"this ANFIS fits class numbers, so put {listed} in order with `classes=`")
    inputs = learn_inputs(data.inputs)
    kernel, args, bounds, x0 = paper_problem(
        encode(inputs, data.inputs, data.missing)[0], y, n_rules
    )
    return Function(f"ANFIS for {y.name}", kernel, bounds, args=args, vectorized=True, x0=x0)
