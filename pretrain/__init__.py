"""Masked image modelling on timm's Swin, importable as `dental.pretrain`."""
