site_name: RideGraph
site_dir: build/site

theme:
  name: mkdocs
  highlightjs: false  # It would be fetched from a CDN.

nav:
  - Start:
      - Overview: index.md
      - Tutorial: tutorial.md
      - Glossary: glossary.md
  - How-to:
      - The app: app.md
      - Managing in the app: managing.md
      - Updating and undoing loads: updates.md
      - Retention and calls: retention.md
      - Reports: reports.md
      - What moves ratings: factors.md
      - Segments and unmet demand: travel.md
      - Intent: intent.md
      - Cohorts and campaigns: cohorts.md
      - Uplift: uplift.md
      - Frames, notebooks and databases: stack.md
      - Retraining: retraining.md
      - Deployment: deployment.md
      - Operations: operations.md
      - Privacy: privacy.md
      - Large cities: scaling.md
      - Development: development.md
  - Reference:
      - Commands: commands.md
      - Python API: api.md
      - Input files: input.md
      - Tables and columns: columns.md
      - The graph: graph.md
      - The workspace: workspace.md
  - Method:
      - The rating models: method.md
      - Embeddings: embeddings.md
      - Results: results.md
      - Performance: performance.md
      - The simulated city: simulator.md
      - From the papers to the code: papers.md

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: google
            show_source: false

# `mkdocs build --strict` fails on a warning.
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn
