"""Read a tape as training: its parameters, its steps, its forward pass and its loss."""
