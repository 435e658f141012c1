"""Setups, devices, light transport and the rig that joins them."""
