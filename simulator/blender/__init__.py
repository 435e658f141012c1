"""Blender, run in a process of its own: Cycles renders and `.blend` files."""
