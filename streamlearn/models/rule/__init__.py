"""The built-in scorer's rule, compiled: how it scores a mail, and what a label or silence teaches.

`batch.run` is the kernel that scores and learns. `state.Constants` has the numbers that tune it.
"""
