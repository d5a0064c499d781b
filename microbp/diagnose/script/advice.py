"""Each slip in a beginner's words, with advice in the script's own names.

`{old}` is the part of the line that a mend replaces, `{new}` what takes its place, and `{wrong}`
the parameters whose steps are wrong. The slips that have a row in the catalogue also have an id.
"""

_WORDS = """
uphill | the step goes uphill | The step for {wrong} makes the loss grow. Subtract a step that is built on output − target, or add one that is built on target − output.
output_slope_extra | one slope too many | {old} has a slope that this loss does not ask for. With cross-entropy, the slope of the last activation cancels.
slope_missing | an activation's slope is missing | On its way back the error passes through the activation, so {old} must be multiplied by that activation's slope.
slope_of_activation | the activation is applied twice | The slope is taken of a value that has already been through the activation. {old} should be {new}.
slope_formula_on_z | the slope's short formula has the wrong input | That formula needs what comes out of the activation, and not what goes in. {old} should be {new}.
slope_of_other_activation | the slope does not belong to the activation | Your forward pass uses an activation with another slope. {old} should be {new}.
wrong_column_dropped | the wrong column is left out | {old} leaves out a unit and keeps the bias. It should be {new}.
transpose_missing | a transpose is missing, or is one too many | The weights are used backwards here, so {old} should be {new}.
updated_before_propagating | weights are updated too early | The error for {wrong} goes back through weights that have already changed. Finish the backward pass first, and update afterwards.
raw_error_sent_back | the error goes back without its slope | {old} must be multiplied by its layer's slope before it goes back through the weights.
outer_product_transposed | two factors are swapped | A gradient is laid out like its weights, so {old} should be {new}.
bias_summed_over_units | one number serves all the biases | Each unit in {wrong} needs a gradient of its own. Sum over the examples only, with `axis=`.
initial_state_missed | the first time step uses the last state | At the first time step {old} wraps round to the last state. Use the initial state there.
stray_factor | a gradient has a stray factor | The step for {wrong} points the right way, but has another scale than the rest.
never_updated | a parameter never learns | Nothing changes {wrong} for good. Update it beside the others.
last_example_only | a sum is overwritten | Each round of the loop replaces the one before, so {wrong} gets only the last. Use `+=`.
mean_and_sum_mixed | a mean and a sum are mixed | The gradient of {wrong} is off by the number of examples. Divide every gradient by that number, or none.
gradient_not_reset | the gradient is never set back to 0 | Each step for {wrong} also holds all the steps before. Set the sums to 0 before each backward pass.
ridge_missing | the penalty's slope is missing | Your loss has a penalty on {wrong}, so its slope belongs in the gradient.
bias_penalised | the gradient has a penalty that the loss has not | Your loss has no penalty on {wrong}. Add that term to the weights alone.
ridge_scale | the penalty's slope has the wrong size | Differentiate your penalty on {wrong} again: the square brings down a 2, and what stands before the sum stays.
wrong_index | an index is off | {old} picks the wrong entry. It should be {new}.
wrong_variable | the wrong variable is used | The chain rule asks for {new} here, and not for {old}.
wrong_formula | the formula is not the derivative | By the chain rule, {old} should be {new}.
"""  # noqa: E501
_ROWS = [row.split(" | ") for row in _WORDS.strip().split("\n")]
TITLES = {slip: title for slip, title, _ in _ROWS}
_ADVICE = {slip: advice for slip, _, advice in _ROWS}


def advice(slip: str | None, wrong: str, old: str = "", new: str = "") -> str:
    text = _ADVICE.get(slip or "", "")
    return text.format(wrong=wrong, old=f"`{old}`", new=f"`{new}`") * (
        bool(old) or "{old}" not in text
    )
