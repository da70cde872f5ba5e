"""Read, cost and draw the graphs that TensorFlow traces."""
