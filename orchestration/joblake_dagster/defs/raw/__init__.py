"""The raw tables."""
