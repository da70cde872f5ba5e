"""A stack of layers on paper: its words, shapes and sizes, worked out without TensorFlow."""
