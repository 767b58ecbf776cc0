"""Expressions as graphs, which become formulas. Traced functions and lazy arrays share them."""
