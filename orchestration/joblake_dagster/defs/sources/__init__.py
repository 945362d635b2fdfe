"""Pulls from the live sources."""
