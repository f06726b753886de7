"""The rules of the standard, in the order in which they run."""

from rnnspec.judging import (
    call_rules,
    formula_rules,
    gradient_rules,
    option_rules,
    output_rules,
    row_rules,
    sequence_rules,
)

_IN_ORDER = (
    call_rules.NO_HISTORY,  # First, while no other rule has left a history behind.
    formula_rules.FORMULA,
    formula_rules.OUTPUT_SHAPE,
    formula_rules.PUBLISHED_CASES,
    formula_rules.ANY_SIZE,
    row_rules.BATCH_OF_ONE,
    row_rules.ROWS_INDEPENDENT,
    output_rules.OUTPUT_RANGE,
    formula_rules.SATURATION,
    formula_rules.SUM_BEFORE_TANH,
    formula_rules.GATE_ORDER,
    output_rules.NO_ROUNDING,
    output_rules.FOUR_DECIMALS,
    output_rules.ROUND_FINAL_ONLY,
    formula_rules.INTEGER_INPUTS,
    sequence_rules.EVERY_STEP,
    sequence_rules.STEP_ORDER,
    sequence_rules.INITIAL_STATE,
    sequence_rules.LONG_SEQUENCE,
    formula_rules.LINEAR_STATE,
    formula_rules.LOG_PROBABILITIES,
    formula_rules.OUTPUT_FROM_OLD_STATE,
    formula_rules.LARGE_LOGITS,
    gradient_rules.LINEAR_IN_UPSTREAM,
    gradient_rules.CONTRIBUTIONS_ADD,
    gradient_rules.LAST_REACHES_FIRST,
    gradient_rules.ONE_STEP,
    call_rules.INPUTS_UNCHANGED,
    call_rules.RESULT_KEPT,
    sequence_rules.CHUNKS,
    *option_rules.EACH_OPTION,
    option_rules.COMBINED_OPTIONS,
    gradient_rules.AUTOGRAD,  # Last, when it is known which options pass.
)
RULES = {rule.id: rule for rule in _IN_ORDER}
