"""The backward pass of the plain tanh cell, and backpropagation through time."""

from .arrays import Matrix, Vector, add, matmul, shaped, transpose


def through_tanh(grad_h: Vector, h: Vector) -> Vector:
    """Given the gradient of h = tanh(a), return that of a."""
    return [grad * (1 - value * value) for grad, value in zip(grad_h, h)]


def parameter_gradients(grad_a: Matrix, x: Matrix, h_prev: Matrix) -> tuple[Matrix, Matrix, Vector, Vector]:
    """Return the gradients of weight_ih, weight_hh and both biases: sums over all the rows that used them."""
    return matmul(transpose(grad_a), x), matmul(transpose(grad_a), h_prev), add(*grad_a), add(*grad_a)


@shaped(grad_h="N H", h_next="N H", x="N D", h_prev="N H", weight_ih="H D", weight_hh="H H")
def rnn_cell_backward(
    grad_h: Matrix, h_next: Matrix, x: Matrix, h_prev: Matrix, weight_ih: Matrix, weight_hh: Matrix
) -> tuple[Matrix, Matrix, Matrix, Matrix, Vector, Vector]:
    """From the gradient (N, H) of h_next, return those of x, h_prev, weight_ih, weight_hh, bias_ih and bias_hh."""
    grad_a = [through_tanh(grad, h) for grad, h in zip(grad_h, h_next)]
    return matmul(grad_a, weight_ih), matmul(grad_a, weight_hh), *parameter_gradients(grad_a, x, h_prev)


@shaped(grad_y="T N H", y="T N H", x="T N D", h0="N H", weight_ih="H D", weight_hh="H H")
def rnn_layer_backward(
    grad_y: list[Matrix], y: list[Matrix], x: list[Matrix], h0: Matrix, weight_ih: Matrix, weight_hh: Matrix
) -> tuple[list[Matrix], Matrix, Matrix, Matrix, Vector, Vector]:
    """From the gradient (T, N, H) of every state y, return those of x, h0, weight_ih, weight_hh and both biases."""
    grad_a: list[Matrix] = []
    carry = [[0.0] * len(h) for h in h0]
    for t in reversed(range(len(y))):
        grad_a.insert(0, [through_tanh(add(grad, later), h) for grad, later, h in zip(grad_y[t], carry, y[t])])
        carry = matmul(grad_a[0], weight_hh)
    # Every step used the same parameters, so to them the steps are one batch of T·N rows.
    rows = [[row for step in steps for row in step] for steps in (grad_a, x, [h0, *y[:-1]])]
    return [matmul(step, weight_ih) for step in grad_a], carry, *parameter_gradients(*rows)
