"""Intervals, comparisons and checks of overlap."""
