"""Direct/global separation methods."""
