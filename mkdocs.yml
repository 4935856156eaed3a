site_name: tom-bench
site_description: A benchmark for theory of mind in multi-agent reinforcement learning
strict: true
use_directory_urls: false  # So that the pages also open from the disk. Searching needs `mkdocs serve`.
hooks: [scripts/manual_hooks.py]
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn
not_in_nav: /source/

theme:
  name: material
  font: false  # The manual loads nothing from other hosts.
  palette: {primary: white}
  features: [content.code.copy, navigation.footer, navigation.sections]
extra:
  generator: false
extra_css: [manual.css]
markdown_extensions:
  - toc: {permalink: true}
  - pymdownx.escapeall
  - pymdownx.highlight
  - pymdownx.superfences

nav:
  - Home: index.md
  - Tutorial: tutorial.md
  - Results: results.md
  - How to:
      - Run sweeps: running.md
      - Read and export reports: report.md
      - Rank methods: leaderboard.md
      - Add a method: adding-a-method.md
      - Score your own policy: scoring.md
      - Add a task: adding-a-task.md
      - Add a model: adding-a-model.md
      - Add an algorithm: adding-an-algorithm.md
      - Choose teams and co-players: teams.md
      - Search settings: searches.md
      - Log to Weights & Biases: wandb.md
      - Use GPUs and Slurm: clusters.md
      - Work from Python: python.md
  - Explanation:
      - The protocol: protocol.md
      - The ladder: ladder.md
      - Games with turns: games.md
      - The other tasks: tasks.md
      - The methods: method.md
      - Performance: performance.md
  - Reference:
      - Commands: reference/commands.md
      - Settings: reference/settings.md
      - Tasks: reference/tasks.md
      - Sweeps, baselines and methods: reference/baselines.md
      - Metrics: metrics.md
      - Python API: reference/api.md
  - Project:
      - Changelog: source/changelog.md
      - Contributing: source/contributing.md
