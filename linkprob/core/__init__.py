"""What the models of both tasks share."""
