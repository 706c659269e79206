"""Results for people: tables, figures, TensorBoard and the report."""
