"""The HDF5 format, content images and generation."""
