"""How far to trust a fit: metrics, checks, uncertainty and studies."""
