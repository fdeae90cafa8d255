"""Turn samples into a probability density without being told its form."""
