# Build from the repository's root. Everything here also builds on Zensical.
site_name: rnnspec
site_description: An executable standard for recurrent cells
use_directory_urls: true
watch: [spec, conformance/rnnspec, impls/rnnspec_impls, examples]
exclude_docs: /weave/

extra:
  generator: false
  # Makes docs/weave importable, whichever program builds the site.
  import_path: !!python/object/apply:site.addsitedir [docs]

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false
  logo: images/logo.svg
  favicon: images/logo.svg
  features: [content.code.copy, content.tabs.link, navigation.footer, navigation.sections, search.highlight]
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
      primary: indigo
      toggle: { icon: material/weather-night, name: Switch to dark }
    - media: "(prefers-color-scheme: dark)"
      scheme: slate
      primary: indigo
      toggle: { icon: material/weather-sunny, name: Switch to light }

extra_css: [styles/site.css]

plugins:
  - search:
      # A query is always split at hyphens, so the index must be too.
      separator: '[\s\-,:!=\[\]()"`/]+|\.(?!\d)'
  - markdown-exec
  - mkdocstrings:
      handlers:
        python:
          paths: [conformance]
          options:
            heading_level: 2
            members_order: source
            separate_signature: true
            show_if_no_docstring: true
            show_root_heading: true
            show_signature_annotations: true
            show_source: false
            docstring_section_style: list
            filters: ["!^_"]

markdown_extensions:
  - admonition
  - attr_list
  - md_in_html
  - tables
  - toc: { permalink: true, toc_depth: 3 }
  - pymdownx.arithmatex: { generic: true }
  - pymdownx.details
  - pymdownx.highlight
  - pymdownx.snippets: { base_path: [.], check_paths: true }
  - pymdownx.superfences
  - pymdownx.tabbed: { alternate_style: true }
  - weave.extras
  - weave.mathml

nav:
  - Home: index.md
  - Guides:
      - For learners: learners.md
      - Code from scratch: programs.md
      - For teachers: teachers.md
      - In CI: ci.md
      - For authors of runtimes: runtimes.md
      - Your own cell: own-cells.md
      - A surname classifier: surnames.md
  - Variants:
      - Side by side: variants.md
      - two-bias-cell: spec/two-bias-cell.md
      - rounded-step: spec/rounded-step.md
      - rounded-sequence: spec/rounded-sequence.md
      - concat-cell: spec/concat-cell.md
      - gru-cell: spec/gru-cell.md
      - lstm-cell: spec/lstm-cell.md
      - layer: spec/layer.md
      - cell-backward: spec/cell-backward.md
      - layer-backward: spec/layer-backward.md
  - The standard:
      - Conformance: spec/conformance.md
      - Numerics: spec/numerics.md
      - The protocol: spec/protocol.md
  - Reference:
      - Command line: cli.md
      - Python API: api.md
      - Targets: targets.md
      - Test vectors: vectors.md
      - Framework matrix: matrix.md
      - Evidence: evidence.md
      - Architecture: architecture.md
