"""The ranking of entities that have attributes and no link."""
