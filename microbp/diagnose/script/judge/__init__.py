"""Compare the steps with the true gradient, and find the line at which they leave it."""
