"""The build and its publication."""
