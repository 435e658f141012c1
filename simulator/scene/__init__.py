"""A setup's objects as plain triangles and textures, the same for every renderer.

``build`` turns each object into ``parts``. Its shape comes from ``shapes``, ``reliefs`` or a user's
``meshes``, and ``pieces`` gives it a material: a ``bump``, and ``prints`` or ``textures``.
``boxes`` and ``still_life`` arrange many pieces.
"""
