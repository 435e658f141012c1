"""Separators: the light of their patterns in, direct and global light out (`protocol`).

`nayar` and `subpa_asa` need no training. `learned` trains gray `tiles` and a `unet` on photos;
`through_rig` trains colour tiles and a `share_net` through `tiled_rig`. Either ends as a `trained`
file. The `entries_*` modules name them for the registry.
"""
