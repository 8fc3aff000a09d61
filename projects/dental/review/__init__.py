"""Correcting charts: the edits, where they are kept, and the page with its server. No PyTorch."""
