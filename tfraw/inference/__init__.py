"""A run put to work: evaluation, prediction, text generation and export."""
