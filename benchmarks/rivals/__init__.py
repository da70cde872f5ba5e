"""Whole jobs, as a student would write them in another library. Each runs in a fresh process.

A function takes the seed and then its arguments as text, and returns the seconds of its work and
its score. They read and split the data with tfraw's readers, which do not import TensorFlow. None
saves anything or draws a curve, and their validation is not timed.
"""
