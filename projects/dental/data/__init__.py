"""Training data: samples, augmentation, loaders and phantoms."""
