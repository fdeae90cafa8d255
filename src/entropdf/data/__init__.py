"""Validated samples, column descriptions and file readers."""
