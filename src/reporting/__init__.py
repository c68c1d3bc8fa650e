"""Reports, tables, figures and spreadsheets, in qevo's one style."""
