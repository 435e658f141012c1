"""The HDF5 format: setups or real captures in, recordings and torch datasets out.

In: `generate` shows `content` through a rig (`generation/`, `writer`), and `import_plan` names a
real rig's files (`real/`). Out: `reader`, and on it `loader`, `stream` and `twins`.
"""
