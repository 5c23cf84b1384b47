"""Naive Bayes: the learner whose weights come from counts."""
