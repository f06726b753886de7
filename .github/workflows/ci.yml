name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  tests:
    runs-on: ubuntu-latest
    # Debian packages Chromium, where Ubuntu has only a snap.
    container: python:3.11-bookworm
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
      - run: .ci/run

  action:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - name: A right implementation passes
        uses: ./
        with:
          targets: numpy
          command: node impls/js/rnn.js
      - name: The example, which has a fault, does not
        id: faulty
        uses: ./
        continue-on-error: true
        with:
          targets: examples/my_cell.py
      - if: steps.faulty.outcome != 'failure'
        run: exit 1
