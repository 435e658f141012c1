"""A real rig's folders of images in, checked frames of one size and depth out.

`captures` pairs the files of plain folders or of the `compennet` layout, `holding_out` splits
them, `decoding` reads them and `storing` writes them to HDF5.
"""
