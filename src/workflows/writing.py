"""Results beside the table that they came from."""

import pandas as pd


def beside(table: pd.DataFrame, results: pd.DataFrame) -> pd.DataFrame:
    """The table with these columns added. Earlier runs' are kept, under other names."""
    names = {}
    for name in results.columns.intersection(table.columns):
        names[name] = f"{name} (before)"
        while names[name] in table:
            names[name] += " (before)"
    return pd.concat([table.rename(columns=names), results], axis=1)
