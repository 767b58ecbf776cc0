"""Turns a Python function into a graph, by running it on values that record what is done to them.

values.py, arrays.py    the recording values
paths.py                `if`: the function runs once for each way through it
rewriting.py, calls.py  a private copy of its code, whose calls go to stand-ins
the rest                those stand-ins
"""
