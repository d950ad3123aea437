"""Figures from labels and pixels."""
