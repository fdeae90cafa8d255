"""What the user holds: queries, adapters and saving."""
