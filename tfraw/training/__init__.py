"""The step, the loop around it, evaluation, and the run folder.

To follow a run, read `loop`, then `trainer`, then `step`.
"""
