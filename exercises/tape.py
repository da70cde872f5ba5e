"""What a gradient tape does. Check it with: python -m exercises.check tape"""


def tape(records, loss):
    """Return a dictionary from each name that the loss depends on to the loss's gradient by it.

    `records` lists the ops in the order in which they ran, each as (output, inputs, backward).
    c = a * b is ("c", ("a", "b"), backward), where backward(dc) returns (da, db) in NumPy.
    `loss` is the name of a scalar. A value may be used twice, or never reach the loss.
    Use no TensorFlow.
    """
    gradients = {loss: 1.0}
    ...  # visit the records, and pass each output's gradient on to its inputs
    return gradients
