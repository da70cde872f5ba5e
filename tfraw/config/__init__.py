"""Settings, recipes and the `layers` language. None of it imports TensorFlow."""
