"""Tables, figures and self-contained HTML pages, in qevo's one style."""
