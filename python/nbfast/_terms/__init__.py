"""The kinds of term. A term is one column read one way, and a model is a sum of terms."""
