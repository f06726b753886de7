# Save as .github/workflows/rnnspec.yml, and replace OWNER with the account that holds your copy of rnnspec.
name: rnnspec

on: [push, pull_request]

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      # Install what your code imports, or build your program, here.
      - uses: OWNER/rnnspec@main
        with:
          # Leave this out to check what [tool.rnnspec] lists in pyproject.toml.
          targets: |
            src/cell.py
