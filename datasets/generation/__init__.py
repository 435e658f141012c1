"""What lets `generate` be stopped, repeated and sharded. Setups in, committed files out.

`job` plans the manifest, `ledger` keeps it while runs share the folder, and `making` is one
worker's share.
"""
