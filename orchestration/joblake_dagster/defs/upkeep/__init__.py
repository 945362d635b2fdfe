"""Routine upkeep, and alerts."""
