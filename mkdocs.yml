site_name: qevo
site_description: Compiled black-box optimisers, and the models that they tune
site_dir: build/site
use_directory_urls: false  # so that the built pages open from a folder, with no server
exclude_docs: scripts/
hooks: [docs/scripts/api_source.py]
watch: [src]

theme:
  name: readthedocs
extra_css: [style.css]

markdown_extensions:
  - toc:
      permalink: true

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            docstring_section_style: list
            # The hooks that every model has for files and reports are listed once, in api/models.md.
            filters:
              - "!^_"
              - "!^report_"
              - "!^(check|from|to)_arrays$"
              - "!^(max_rows|training_rows_kept|workflow_defaults)$"
              - "!^((set_)?error_models|saturate_inputs|takes_directions)$"  # for the workflows alone
            inherited_members: true
            merge_init_into_class: true
            show_bases: false
            show_labels: false
            show_root_toc_entry: false
            show_source: false
            separate_signature: true

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - Quick start: index.md
  - Optimisers:
      - guides/optimising.md
      - guides/long-runs.md
      - guides/pareto.md
      - guides/permutations.md
      - guides/choosing.md
      - guides/benchmarking.md
  - Models:
      - guides/outburst.md
      - guides/outburst-zh.md
      - guides/monotone.md
      - guides/rare-hazards.md
      - guides/validation.md
      - guides/intervals.md
      - guides/anfis.md
      - guides/recipes.md
      - guides/mars.md
      - guides/selection.md
      - guides/tuning.md
      - guides/forecasting.md
      - guides/papers.md
  - Reference:
      - reference/commands.md
      - reference/tables.md
      - reference/reports.md
      - reference/studies.md
      - reference/file-formats.md
      - reference/limits.md
  - How it works:
      - reference/optimisers.md
      - reference/models.md
      - reference/splits.md
      - reference/selection.md
  - API:
      - api/qevo.md
      - api/optim.md
      - api/fuzzy.md
      - api/models.md
      - api/workflows.md
  - Project:
      - measurements.md
      - architecture.md
