"""Objectives and the optimisers that fit models to them."""
