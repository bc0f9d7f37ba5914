"""The search for the passage of a mail's text that leans most toward spam."""

import numpy as np

from streamlearn.jit import stage
from streamlearn.mail.hashing import hash_chunks
from streamlearn.mail.scanning import Bytes
from streamlearn.models.rule.state import HAM, LOGISTIC, SPAM, Floats, State
from streamlearn.models.rule.weighing import balance, value_and_lean

LEAST_LENGTH = 200  # bytes of a passage
LOGISTIC_SHARE = np.float32(2)  # of a feature's logistic weight, beside its lean
TOLL = np.float32(0.05)  # for each feature, so that a passage stops where neutral text starts
RECENT = 100  # words within which a feature counts once
SLOTS = 512
ROW_BITS = 32


@stage
def find_passage(table: Floats, state: State, excerpt: Bytes) -> tuple[int, int, float]:
    """The start and end in the excerpt's text of the run of chunks with the most evidence of spam.

    Last comes that evidence: the sum of its words' and pairs' leans and weights, less their tolls.
    """
    rows, edges = hash_chunks(excerpt)
    words = len(rows) // 2
    spam_scale, ham_scale = balance(state)
    evidence = np.empty(len(rows), np.float32)
    for i in range(len(rows)):  # in a loop of its own, many rows are fetched at once
        row = rows[i]
        value, lean = value_and_lean(table[row, SPAM] * spam_scale, table[row, HAM] * ham_scale)
        evidence[i] = lean + LOGISTIC_SHARE * value * table[row, LOGISTIC] - TOLL

    seen = np.zeros(SLOTS, np.int64)  # a row, and above it the word from which it counts again
    sums = np.zeros(len(edges))  # of the evidence before each edge
    total, best = 0.0, -np.inf
    start = end = lowest = passed = 0
    for edge in range(1, len(edges)):
        for word in range(edges[edge - 1, 1], edges[edge, 1]):
            for i in (word, word + words):
                row = np.int64(rows[np.uint64(i)])
                slot = np.uint64(row & SLOTS - 1)
                last = seen[slot]
                is_new = (last & (1 << ROW_BITS) - 1 != row) | (last >> ROW_BITS <= word)
                total += evidence[np.uint64(i)] * is_new
                seen[slot] = (word + RECENT) << ROW_BITS | row if is_new else last
        sums[edge] = total
        while edges[edge, 0] - edges[passed, 0] >= LEAST_LENGTH:
            lowest = passed if sums[passed] < sums[lowest] else lowest
            passed += 1
        if passed and total - sums[lowest] > best:
            start, end, best = edges[lowest, 0], edges[edge, 0], total - sums[lowest]
    return start, end, best
