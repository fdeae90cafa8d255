"""Densities as pure functions of arrays."""
