"""Leave-one-out: closed forms for its predictions, and metrics on all of them together."""
