site_name: bayes_annot
strict: true
use_directory_urls: false # so that the pages open from a folder, without a server
theme: { name: material, font: false, features: [navigation.sections, content.code.copy] }
hooks: [scripts/site_pages.py]
validation: { omitted_files: warn, unrecognized_links: warn, anchors: warn }
markdown_extensions: [tables, pymdownx.superfences, toc: { permalink: true, toc_depth: 3 }]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            docstring_options: { warnings: false }
            heading_level: 3
            show_root_heading: true
            show_source: false
            members_order: source
            separate_signature: true
            merge_init_into_class: true
nav:
  - index.md
  - Start here:
      - A first study: tutorial.md
      - choosing.md
      - checks.md
  - Your kind of work:
      - reader-studies.md
      - Diagnostic tests: diagnostic-tests.md
      - operations.md
      - judges.md
      - machine-learning.md
      - PyMC and ArviZ: pymc.md
  - Models:
      - Ratings: models.md
      - Expertise: expertise.md
      - Pairwise preferences: pairs.md
      - methods.md
      - estimates.md
      - papers.md
  - Reference:
      - inputs.md
      - results.md
      - formulas.md
      - agreement.md
      - report.md
      - saved-fits.md
      - command-line.md
      - cluster.md
      - crowd-kit.md
      - interface.md
      - Docstrings: reference.md
  - Gallery:
      - notebooks/1-reader-study.md
      - notebooks/2-crowd.md
      - notebooks/3-automatic-judges.md
      - notebooks/4-expertise.md
      - notebooks/5-pymc.md
      - notebooks/6-soft-labels.md
      - notebooks/7-pairwise-judges.md
  - Measurements: [accuracy.md, speed.md]
  - The project: [contributing.md, changelog.md]
