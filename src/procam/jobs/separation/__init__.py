"""Photos of projected patterns in, linear light for a separator out.

`photographs` finds and linearises a stack, `homography` takes it into the projector's frame, and
`registered` checks it there. `real_scenes` makes training scenes of stacks of the `tile_sets`.
"""
