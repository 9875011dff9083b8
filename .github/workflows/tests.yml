name: tests

on: [push, pull_request]

permissions:
  contents: read

jobs:
  tests:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, windows-latest, macos-latest]
        python: ["3.11", "3.14"]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - if: runner.os == 'Linux'
        run: bash .ci/run
      - if: runner.os == 'Windows'
        shell: bash
        run: |
          gcc -O2 -shared -o "$RUNNER_TEMP/sen_cam.dll" tests/windows/sen_cam.c
          echo "SEN_CAM_STAND_IN=$RUNNER_TEMP/sen_cam.dll" >> "$GITHUB_ENV"
      - if: runner.os != 'Linux'
        shell: bash
        run: python -m pip install -e ".[test]" && python -m pytest -n auto
