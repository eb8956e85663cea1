"""Reasons to doubt a fit."""
