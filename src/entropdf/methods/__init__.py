"""Estimation methods, one to a file."""
