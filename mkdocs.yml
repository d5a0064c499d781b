site_name: microbp
strict: true
use_directory_urls: false
theme:
  name: readthedocs
  highlightjs: false
hooks: [docs/hooks.py]
exclude_docs: |
  *.py
  __pycache__/
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_bases: false
            heading_level: 3
            members_order: source
            merge_init_into_class: true
            filters: ["!^_"]
nav:
  - index.md
  - Using it:
      - equations.md
      - derivatives.md
      - scipy.md
      - plain-code.md
      - training.md
      - checking.md
      - diagnosing.md
      - slips.md
      - pictures.md
      - compiling.md
      - compiler-design.md
      - coming-from.md
  - Looking things up:
      - performance.md
      - rules.md
      - edges.md
      - limits.md
      - file-format.md
      - engine.md
      - compiler-design.md
      - reference.md
