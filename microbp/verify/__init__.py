"""Checks of gradients: against the closed form, against finite differences, and of homework."""
