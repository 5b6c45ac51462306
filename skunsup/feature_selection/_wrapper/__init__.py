"""Wrapper selection: the selector, its search and the rules that choose its answer."""
