"""Tooth detection, numbering and charting in dental radiographs."""
