"""The step and the loops around it.

`step` and `fit` are part of the core. To follow a run of the command line, read `loop`, then
`runner`.
"""
