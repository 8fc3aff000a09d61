"""`dental evaluate`: models, other tools and second readers, scored on one set of labels."""
