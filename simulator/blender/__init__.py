"""Blender as a second renderer and a file format. Only ``worker`` imports bpy."""
