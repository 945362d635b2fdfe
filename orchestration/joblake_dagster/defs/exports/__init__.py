"""Copies of the published marts."""
