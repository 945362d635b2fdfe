"""Allocations, from a centre's spreadsheet or from ColdFront."""
