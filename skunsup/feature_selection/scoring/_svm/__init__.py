"""Support vector machines with a kernel, fitted on many subsets by SMO."""
