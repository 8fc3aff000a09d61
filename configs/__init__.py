"""Lazy configs. An installed package carries them as `dental.configs`."""
