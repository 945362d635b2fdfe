"""Sums of each day's samples that outlive them. The formulas are the queries in `sql/`."""
