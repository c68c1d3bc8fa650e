"""From a file to a DataFrame, and from its columns to numbers. Nothing here knows a target."""
