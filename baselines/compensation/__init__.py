"""Compensators: the camera's desired view in, the projector's input out (`protocol`).

`uncompensated`, `colour_matrix`, `tps` and `oracle` train nothing. `compenhr` and `cmpst` each join
a `warping` half (`ganet`, `warpingnet`) to a `photometric` one (`panet`, `compennest`) as a
`network`, which `model` saves. `pretraining` trains a photometric half on `crops` of many setups,
and `pretrained` supplies the weights that no setup teaches. `twin` fits a rig and inverts it. The
`entries*` modules name them for the registry.
"""
