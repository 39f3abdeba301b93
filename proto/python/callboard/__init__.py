"""Roles for callboard, written in Python."""
