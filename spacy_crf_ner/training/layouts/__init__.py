"""Generates training texts in the layouts of real documents, from a corpus's own data.

Corpora are mostly running prose, while users' text has tables, lists, mail headers,
signatures and markup. `generate.iter_layout_texts` is the entry point.
"""
