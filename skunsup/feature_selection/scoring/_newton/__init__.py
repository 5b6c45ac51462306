"""Linear models under a convex loss, fitted on many subsets by Newton's method."""
