name: rnnspec
description: Check RNN, GRU and LSTM implementations against the standard. Needs Python 3.11 or newer on the PATH.

inputs:
  targets:
    description: What to check, one target a line. By default, what [tool.rnnspec] lists.
    default: ""
  command:
    description: A program that speaks the protocol.
    default: ""
  variant:
    description: The variant to hold the targets to.
    default: ""
  dtype:
    description: The precision to demand.
    default: ""
  profile:
    description: quick, default or thorough.
    default: ""
  seed:
    description: Chooses the cases.
    default: ""
  activation-error:
    description: An absolute error allowed in tanh and sigmoid.
    default: ""
  require:
    description: Rules that must run, such as "lengths", separated by spaces, commas or lines.
    default: ""
  timeout:
    description: Seconds allowed for each call.
    default: ""
  like:
    description: A solution. Each file or subfolder of the targets must supply its functions.
    default: ""
  json:
    description: A file to write the JSON report to.
    default: ""
  junit:
    description: A file to write the JUnit XML report to.
    default: ""
  extras:
    description: Extras of rnnspec to install, such as "torch,onnxruntime".
    default: ""
  working-directory:
    description: The folder to run in.
    default: "."

runs:
  using: composite
  steps:
    - name: Install rnnspec
      shell: bash
      env:
        EXTRAS: ${{ inputs.extras }}
      run: |
        cd "$GITHUB_ACTION_PATH"
        python -m pip install --quiet ".${EXTRAS:+[$EXTRAS]}"

    - name: Check
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        TARGETS: ${{ inputs.targets }}
        COMMAND: ${{ inputs.command }}
        VARIANT: ${{ inputs.variant }}
        DTYPE: ${{ inputs.dtype }}
        PROFILE: ${{ inputs.profile }}
        SEED: ${{ inputs.seed }}
        ACTIVATION_ERROR: ${{ inputs.activation-error }}
        REQUIRE: ${{ inputs.require }}
        TIMEOUT: ${{ inputs.timeout }}
        LIKE: ${{ inputs.like }}
        JSON: ${{ inputs.json }}
        JUNIT: ${{ inputs.junit }}
      run: |
        words=(check --annotate "--markdown=$GITHUB_STEP_SUMMARY")
        for option in "command=$COMMAND" "variant=$VARIANT" "dtype=$DTYPE" "profile=$PROFILE" "seed=$SEED" \
            "activation-error=$ACTIVATION_ERROR" "timeout=$TIMEOUT" "like=$LIKE" "json=$JSON" "junit=$JUNIT"; do
          if [ -n "${option#*=}" ]; then words+=("--$option"); fi
        done
        set -o noglob
        for rule in ${REQUIRE//,/ }; do words+=("--require=$rule"); done
        words+=(--)
        while read -r target; do
          if [ -n "$target" ]; then words+=("$target"); fi
        done <<< "$TARGETS"
        python -P -m rnnspec "${words[@]}"
