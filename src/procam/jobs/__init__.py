"""What users run besides the benchmark: files and folders in, an output folder out.

Each module or package here is one command's work, callable from Python and silent but for its
`progress`. `separation/` holds what `photo_separation` and `learn` share.
"""
