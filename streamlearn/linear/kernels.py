"""The arithmetic of the linear learners, compiled.

An example is `indices` into the weights, with one of `values` for each. Weights may be a column
of a wider table, of either float type. Sums run in float64, in the order given, and use no
library function, so every machine gets the same bits.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamlearn.jit import kernel

Floats = NDArray[np.floating[Any]]
Real = float | np.float32
Indices = NDArray[np.uint32]

LN2 = 0.6931471805599453
SMALLEST_WEIGHT = 2.0**-120  # a weight that reached zero could never be promoted again


@kernel
def dot(weights: Floats, indices: Indices, values: Floats) -> float:
    """The sum of each value times its weight."""
    total = 0.0
    for i in range(len(indices)):
        total += np.float64(weights[indices[i]]) * values[i]
    return total


@kernel
def add(weights: Floats, indices: Indices, values: Floats, step: float) -> None:
    """The Perceptron's rule, and any other plain step along an example."""
    for i in range(len(indices)):
        weights[indices[i]] += step * values[i]


@kernel
def multiply(weights: Floats, indices: Indices, values: Floats, factor: float) -> None:
    """Winnow's rule: scale the weight of each feature that is present."""
    for i in range(len(indices)):
        if values[i] > 0:
            weights[indices[i]] = max(weights[indices[i]] * factor, SMALLEST_WEIGHT)


@kernel
def adapt(
    weights: Floats,
    squares: Floats,
    indices: Indices,
    values: Floats,
    error: Real,
    rate: Real,
    epsilon: Real,
) -> None:
    """AdaGrad's rule, where `error` is the label minus the predicted probability."""
    for i in range(len(indices)):
        row = indices[i]
        descent = error * values[i]
        squares[row] += descent * descent
        weights[row] += rate * descent / np.sqrt(squares[row] + epsilon)


@kernel
def sigmoid(margin: float) -> float:
    """The logistic function, spelled out because `exp` differs in its last bit between systems."""
    size = min(abs(margin), 700.0)
    halvings = int(size / LN2 + 0.5)
    rest, power = halvings * LN2 - size, 1.0
    for term in range(13, 0, -1):
        power = 1 + power * rest * (1 / term)
    power = math.ldexp(power, -halvings)
    return (1 if margin > 0 else power) / (1 + power)
