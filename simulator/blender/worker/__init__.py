"""The code that runs beside bpy. Its interpreter may have nothing else installed but NumPy."""
