site_name: microbp
strict: true
use_directory_urls: false
theme:
  name: readthedocs
  highlightjs: false
extra_css: [manual.css]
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
  - Learners:
      - learners.md
      - diagnosing.md
      - equations.md
      - training.md
  - Teachers:
      - teachers.md
      - marking.md
      - gallery.md
  - Scientists:
      - scientists.md
      - derivatives.md
      - plain-code.md
      - the-check.md
      - compiling.md
      - simulations.md
      - performance.md
  - Reference:
      - lessons.md
      - pictures.md
      - checking.md
      - diagnose-scripts.md
      - diagnose-functions.md
      - slips.md
      - scipy.md
      - rules.md
      - edges.md
      - limits.md
      - file-format.md
      - coming-from.md
      - Every public name: reference.md
  - How it works:
      - engine.md
      - compiler-design.md
