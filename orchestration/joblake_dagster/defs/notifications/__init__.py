"""Warnings, reports and digests."""
