"""The linear learner: a support vector machine for each class, over the terms of a schema."""
