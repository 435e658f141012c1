"""From a setup's objects to the triangles and textures that every back end renders."""
