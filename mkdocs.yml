site_name: entropdf
theme: {name: readthedocs, highlightjs: false}
use_directory_urls: false
validation: {anchors: warn}
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            inherited_members: true
            show_root_heading: true
            show_root_full_path: false
            separate_signature: true
            show_source: false
            show_bases: false
            members_order: source
            filters: ["!^_", "!^(tagged|tag|keys|field_names|name|honours|of_density|of_column)$"]
nav:
  - index.md
  - How to:
      - how-to/design-value.md
      - how-to/warranty.md
      - how-to/sn-curve.md
      - how-to/return-level.md
      - how-to/sea-state-contour.md
      - how-to/failure-probability.md
  - Data: [data.md, designs.md, files.md, large-data.md]
  - Answers: [queries.md, conditionals.md, engineering.md, uncertainty.md, checking.md]
  - Interfaces: [command-line.md, adapters.md, reference.md]
  - Background: [methods.md, papers.md, open-questions.md, accuracy.md, speed.md, architecture.md]
