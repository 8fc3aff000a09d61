"""Tooth notations, numbering along the arch, and the chart."""
