"""Turning a module into the operation graph, by following the ATen operations of real calls.

A tensor that depends on a graph's arcs or rows has a symbol, which says what each of its rows is for any graph of the
same size. Every other tensor is a constant, `batch` and `ptr` included. A rule gives each operation's result its
symbol, and an operation without one gives an obstacle, which matters only if the outputs depend on it.
"""
