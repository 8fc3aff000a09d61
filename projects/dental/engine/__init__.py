"""Training, checkpoints, evaluation, export and studies."""
