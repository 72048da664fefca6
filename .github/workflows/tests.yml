# The README's set-up and test commands on each system. tests/test_platforms.py keeps the two alike.
name: tests

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  quick:
    strategy:
      fail-fast: false
      matrix:
        include:
          - {os: ubuntu-latest, activate: source .venv/bin/activate}
          - {os: macos-latest, activate: source .venv/bin/activate}
          - {os: windows-latest, activate: .venv\Scripts\activate}
    runs-on: ${{ matrix.os }}
    timeout-minutes: 90
    steps:
      - name: Check out without symbolic links, as Git for Windows does by default
        if: runner.os == 'Windows'
        run: git config --global core.symlinks false
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
          cache: pip
      - name: Set up
        run: |
          python -m venv .venv
          ${{ matrix.activate }}
          pip install -r requirements.txt -e ".[dev]"
      - name: Test
        run: |
          ${{ matrix.activate }}
          python -m pytest -m "not slow"
      - name: Lint
        if: runner.os == 'Linux'
        run: make lint
