"""Photos of projected patterns in, linear light for a separator out.

`photographs` finds and linearises a stack, `homography` takes it into the projector's frame, and
`real_scenes` makes training scenes of many stacks.
"""
