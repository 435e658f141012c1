"""Projector compensation methods."""
