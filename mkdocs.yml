site_name: dirigram
site_dir: build/site
theme:
  name: readthedocs
  highlightjs: false  # it would be fetched from another site
extra_css: [site.css]
validation:
  omitted_files: warn
  anchors: warn
markdown_extensions: [tables, fenced_code]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            filters: ["!^_", "!^(parts|predictor|searchable|as_tokenizer|to_tree|from_tree)$"]
            heading_level: 3
            inherited_members: true
            members_order: source
            separate_signature: true
            show_bases: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false
            docstring_options: {warn_missing_types: false}
nav:
  - Home: index.md
  - Guides:
      - guides/switch-from-kenlm.md
      - guides/speech.md
      - guides/filter-a-web-corpus.md
      - guides/surprisal.md
      - guides/keyboard.md
      - guides/segment-a-language.md
      - tutorial.md
      - large-corpora.md
      - containers.md
  - Explanation:
      - smoothing.md
      - held-out.md
      - pitman-yor.md
      - baselines.md
      - classes.md
      - adaptation.md
      - priors.md
      - open-vocabulary.md
      - uncertainty.md
      - benchmarks.md
      - architecture.md
  - Reference:
      - reference.md
      - cli.md
      - language-models.md
      - text.md
      - tables.md
      - inspecting.md
      - counts.md
      - updates.md
      - mixing.md
      - compact.md
      - lexicons.md
      - decoders.md
      - correction.md
      - segmenter.md
      - tagger.md
      - parser.md
      - distributions.md
      - processes.md
      - model-file.md
      - arpa.md
      - kenlm.md
      - migrating.md
