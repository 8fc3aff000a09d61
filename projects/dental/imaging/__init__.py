"""Reading radiographs, preparing them for a network, and masks."""
