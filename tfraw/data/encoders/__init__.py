"""Examples -> numbers. What an encoder learns from the training split is saved with the run."""
