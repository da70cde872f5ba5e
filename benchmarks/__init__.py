"""Timings of tfraw beside Keras, TensorFlow 1 sessions, PyTorch and JAX: python -m benchmarks."""
