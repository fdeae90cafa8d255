"""The release that this is."""

__version__ = "0.5.0"
