"""`linkprob predict`: answering a query, or a file of them, from a saved model.

`command` selects the query's function from `link_sets`, `link_checks` or `networks`, and prints or writes its answer.
"""
