"""Run a script on tracked numbers, and record its operations on a tape."""
