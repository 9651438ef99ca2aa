"""One module for each label format. Its `resolve_layout` returns a `Layout`, or None."""
