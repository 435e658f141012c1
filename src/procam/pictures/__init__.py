"""Setups, datasets and saved rigs in, pictures for people to look at out.

`sources` makes `shots` of each; `overview` (with `plan`) draws one, and `sheet` many.
"""
