"""Mitsuba: choosing its variant, and rendering a setup one frame at a time."""
