"""The step, the loop around it, and evaluation.

To follow a run, read `loop`, then `runner`, then `step`.
"""
