"""The public classifiers, and the functions that return one."""
