name: highwater
description: Run a build within the runner's memory, and put its report on the job's summary page
inputs:
  tarball:
    description: The path or the URL of a tarball from `make dist`
    required: true
  run:
    description: The build's commands, for bash
    required: true
  budget:
    description: The memory that the build may use, as for --budget
    default: ""
  swap:
    description: The size of a swap file to add, such as 8G. This needs sudo
    default: ""
  compare:
    description: An earlier report in JSON, with which to compare each step's peak
    default: ""
  max-growth:
    description: With compare, fail if a step has grown by more than this, such as 20%
    default: ""
outputs:
  report:
    description: The path of the report in JSON
    value: ${{ steps.build.outputs.report }}
runs:
  using: composite
  steps:
    # A cache is never overwritten, so each run saves its own, and restores the newest.
    - uses: actions/cache@v4
      with:
        path: ~/.cache/highwater
        key: highwater-${{ github.job }}-${{ runner.arch }}-${{ github.run_id }}
        restore-keys: highwater-${{ github.job }}-${{ runner.arch }}-
    - id: build
      shell: bash
      run: '"$GITHUB_ACTION_PATH/run"'
      env:
        HW_ACTION_TARBALL: ${{ inputs.tarball }}
        HW_ACTION_RUN: ${{ inputs.run }}
        HW_ACTION_BUDGET: ${{ inputs.budget }}
        HW_ACTION_SWAP: ${{ inputs.swap }}
        HW_ACTION_COMPARE: ${{ inputs.compare }}
        HW_ACTION_MAX_GROWTH: ${{ inputs.max-growth }}
