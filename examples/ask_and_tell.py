"""Keep the loop yourself, as when each batch is a round of experiments."""

import numpy as np

from qevo.optim import IRQGA

search = IRQGA(pop_size=20).start([(-5, 5)] * 4, max_evals=800, seed=0, checkpoint="rounds.ckpt")
while not search.done:
    X = search.ask()
    search.tell(np.abs(X - 2).sum(axis=1))
print(search.result())
