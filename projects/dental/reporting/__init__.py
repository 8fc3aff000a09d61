"""Tables, plots and overlays of scores, for training, studies and `dental evaluate` alike."""
