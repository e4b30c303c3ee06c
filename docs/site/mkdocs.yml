# `make docs` builds this into build/site. The pages and their order come from the README: see pages.py.
site_name: treeprobe
site_description: Fast Tree-LSTMs, and experiments on what syntax a neural network knows
docs_dir: assets
site_dir: ../../build/site
strict: true
plugins:
  - search:
      fields: { title: { boost: 3 } }  # by default, one word in a heading outranks a whole query in the text
      separator: '[\s\-=,.:()\[\]"/]+'  # no underscore, so that a Python name stays one word
  - offline  # the site is read from its files, without a server
hooks: [pages.py, reference.py]

theme:
  name: material
  font: false  # Material's own fonts come from the network
  icon: { logo: material/file-tree }
  palette: { primary: teal, accent: teal }
  features: [content.code.copy, navigation.footer, navigation.sections, navigation.top]
extra_css: [manual.css]
extra_javascript: [search-options.js]
extra: { generator: false, polyfills: [iframe-worker.js] }

markdown_extensions:
  - pymdownx.superfences
  - pymdownx.highlight: { pygments_lang_class: true }
  - tables
  - toc: { permalink: true, toc_depth: 3 }

not_in_nav: /artifacts/
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn
